// Weights that are expanded for one matmul: as halves, in the order in which a subgroup holds its fragments.
//
// That order is the driver's secret, but `coop_expand.comp` can save what each lane holds, and `coop_expanded_gemm.comp`
// can give it back. A lane's share of a fragment must be one line. The fragments of one slice of the depth lie together
// for a group of outputs, and a group's slices follow each other.

const uint GROUP = 64, SLICE_LINES = GROUP / N * LANES;
// A group has space for a multiple of this depth, which every tile's span divides. Zeros fill the last span.
const uint WHOLE_DEPTH = 512;

// The line of this lane.
uint expanded_line(uint output_index, uint k) {
    uint slices = (depth + WHOLE_DEPTH - 1) / WHOLE_DEPTH * (WHOLE_DEPTH / K);
    return (output_index / GROUP * slices + k / K) * SLICE_LINES + output_index % GROUP / N * LANES + gl_SubgroupInvocationID;
}
