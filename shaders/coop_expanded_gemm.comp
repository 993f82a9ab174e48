#version 450
// GEMM on cooperative matrices, for weights that `coop_expand.comp` has expanded. They go straight to registers, and
// the source passes through two stages of shared memory in turn.
//
// Every other instruction in the loop takes time from the matrix units. So a subgroup is tall, to use each weight many
// times, and the loop has no branch. A source of floats is normalised as it is read, and must fit one stage.
#include "fragments.glsl"
#include "values.glsl"
#include "gemm.glsl"
#include "tile.glsl"
#include "expanded.glsl"

const uint BAND_DOWN = OWN_DOWN < 2 ? OWN_DOWN : 2;

#include "fragment_tile.glsl"

layout(set = 1, binding = 3) readonly buffer ExpandedLines { uvec4 expanded_lines[]; };

// Each team takes a step of the span. The odd pitch spreads a fragment's rows over the banks.
const uint SLICES = STEP / K, SPAN = SPLIT_K * STEP, OCTETS = SPAN / 8, PITCH = OCTETS + 1, STAGE_LINES = TILE_ROWS * PITCH;
const uint LOAD_ROWS = THREADS / OCTETS, LOADS = TILE_ROWS / LOAD_ROWS;

const uint ROW_THREADS = OCTETS < LANES ? OCTETS : LANES, CHUNKS = OCTETS / ROW_THREADS;

#include "normalised.glsl"

uvec4 next_left[LOADS], next_right[SLICES][OWN_ACROSS];

// Past the depth the weights are zero, so any finite source will do.
void fetch_left(uint first_k) {
    uint stride = source.stride / 8, octet = source.offset / 8 + min(first_k / 8 + thread() % OCTETS, depth / 8 - 1);
    uint first = (gl_WorkGroupID.y * TILE_ROWS + thread() / OCTETS) * stride + octet;
    [[unroll]] for (uint i = 0; i < LOADS; i++) next_left[i] = source_octets[min(first + i * LOAD_ROWS * stride, (rows - 1) * stride + octet)];
}

void fetch_right(uint slice, uint first) {
    [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) next_right[slice][a] = expanded_lines[first + (slice * SLICE_LINES + a * LANES)];
}

void stash(uint first) {
    [[unroll]] for (uint i = 0; i < LOADS; i++) tiles[first + i * LOAD_ROWS * PITCH] = next_left[i];
}

void multiply(uint slice, uint first) {
    Right right[OWN_ACROSS];
    [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) [[unroll]] for (uint word = 0; word < 4; word++) {
        f16vec2 pair = unpackFloat2x16(next_right[slice][a][word]);
        right[a][2 * word] = pair.x;
        right[a][2 * word + 1] = pair.y;
    }
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) {
        Left left;
        coopMatLoad(left, tiles, first + (d * M * PITCH + slice * K / 8), PITCH, BY_ROWS);
        [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) sums[d][a] = coopMatMulAdd(left, right[a], sums[d][a]);
    }
}

void multiply_normalised(uint read) {
    uvec4 octets[CHUNKS][OWN_ROWS];
    fetch_normalised(octets);
    uint first = thread() / ROW_THREADS * PITCH + thread() % ROW_THREADS;
    [[unroll]] for (uint c = 0; c < CHUNKS; c++) [[unroll]] for (uint i = 0; i < OWN_ROWS; i++) {
        tiles[first + (i * NORMALISED_ROWS * PITCH + c * ROW_THREADS)] = octets[c][i];
    }
    barrier();
    [[unroll]] for (uint slice = 0; slice < SLICES; slice++) multiply(slice, read);
}

void multiply_halves(uint read, uint right) {
    uint written = thread() / OCTETS * PITCH + thread() % OCTETS;
    uint first_k = 0, to_other_stage = STAGE_LINES;
    stash(written);
    fetch_left(SPAN);
    [[dont_unroll]] do {
        barrier();
        written += to_other_stage;
        [[unroll]] for (uint slice = 0; slice < SLICES; slice++) {
            if (slice == 1) {
                stash(written);
                fetch_left(first_k + 2 * SPAN);
            }
            multiply(slice, read);
            fetch_right(slice, right + SPAN / K * SLICE_LINES);
        }
        right += SPAN / K * SLICE_LINES;
        read += to_other_stage;
        to_other_stage = -to_other_stage;
        first_k += SPAN;
    } while (first_k < depth);
}

void main() {
    start_tile();
    if (ACCESS == HALVES) fetch_left(0);
    uint right = expanded_line(min(gl_WorkGroupID.x * ACROSS + across, (columns - 1) / (OWN_ACROSS * N)) * OWN_ACROSS * N, split * STEP);
    [[unroll]] for (uint slice = 0; slice < SLICES; slice++) fetch_right(slice, right);
    if (FETCHES_EARLY) fetch_for_epilogue();
    uint read = down * OWN_DOWN * M * PITCH + split * STEP / 8;
    if (ACCESS == HALVES) multiply_halves(read, right);
    else multiply_normalised(read);
    barrier();
    finish_tile();
}
