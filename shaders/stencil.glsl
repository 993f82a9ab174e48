// Reads the rows of a `conv2d`'s matmul straight from its input. Such a row is the patch of one bin at one time.
//
// A patch is where it starts, and a bit for each tap that lies within the segment: sixteen for time, and sixteen for
// frequency. A tap is how far into a patch it lies, and the two bits that it needs.

// An axis is its taps' count, stride and dilation, and its bins. For time, the table has the rest.
layout(set = 1, binding = 2) readonly buffer Stencil {
    uvec4 time;
    uvec4 frequency;
    uint channels;
    uint output_bins;
    // For each time: the source's row at its centre, and how many of the segment's rows lie before it, and after it.
    uvec2 centres[];
};

uint taps_within(uvec4 axis, uint before, uint after) {
    uint middle = axis.x / 2, first = middle - min(middle, before / axis.z), last = middle + min(middle, after / axis.z);
    return (2u << last) - (1u << first);
}

uvec2 patch_of(uint row) {
    uvec2 centre = centres[row / output_bins];
    uint bin = row % output_bins * frequency.y;
    // A start before the source wraps round, and comes back with any tap that is read.
    uint start = (centre.x - time.x / 2 * time.z) * source.stride + (bin - frequency.x / 2 * frequency.z) * channels;
    uint in_time = taps_within(time, centre.y & 0xFFFFu, centre.y >> 16);
    return uvec2(source.offset + start, in_time | taps_within(frequency, bin, frequency.w - 1 - bin) << 16);
}

uvec2 tap_at(uint k) {
    uint when = k / channels / frequency.x, bin = k / channels % frequency.x;
    uint offset = when * time.z * source.stride + bin * frequency.z * channels + k % channels;
    return uvec2(offset, k < depth ? 1u << when | 0x10000u << bin : ~0u);
}

vec4 load_tap(uvec2 own_patch, uvec2 tap) {
    bool is_within = (own_patch.y & tap.y) == tap.y;
    return mix(vec4(0), source_vectors[is_within ? (own_patch.x + tap.x) / 4 : 0], bvec4(is_within));
}
