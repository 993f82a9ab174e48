#version 450
// GEMM on cooperative matrices. Q8 weights become halves on their way into shared memory.
//
// A source of floats is normalised as it is read, and must then be no deeper than the steps that are fetched together.
// Few subgroups fit on a core beside their sums, so nothing hides a thread's integer arithmetic. Hence each thread
// keeps to one output and one octet of the depth, and its addresses differ by constants.
#include "fragments.glsl"
#include "values.glsl"
#include "gemm.glsl"
#include "tile.glsl"
#include "dequantize.glsl"

const uint BAND_DOWN = 1;

#include "fragment_tile.glsl"

layout(constant_id = 12) const uint ELEMENT = Q8;

// The odd pitch spreads a fragment's rows over the banks.
const uint OCTETS = STEP / 8, PITCH = OCTETS + 1, RIGHT_START = TILE_ROWS * PITCH;
const uint LOAD_ROWS = THREADS / OCTETS, RUNS = TILE_COLUMNS * (STEP / 16) / THREADS;

#define ROW_THREADS OCTETS
#define CHUNKS STEPS
#include "normalised.glsl"

uvec4 next_left[STEPS][OWN_ROWS];
// A run of 16 weights: a line of quants and its scale, or two lines of halves.
uvec4 next_right[STEPS][RUNS][2];

uint own_k() { return thread() % OCTETS * 8; }
uint own_output() { return min(gl_WorkGroupID.x * TILE_COLUMNS + thread() % TILE_COLUMNS, columns - 1); }
uint first_run() { return thread() / TILE_COLUMNS * RUNS; }
// A block's runs share one load of its scale. A second would become a copy, which waits for the first.
uint scale_run(uint run) { return RUNS % 2 == 0 ? run & ~1u : run; }

uint left_octet(uint load, uint k) {
    uint stride = source.stride / 8, first_row = gl_WorkGroupID.y * TILE_ROWS + thread() / OCTETS;
    return min(first_row * stride + load * LOAD_ROWS * stride, (rows - 1) * stride) + (source.offset + min(k, depth - 8)) / 8;
}

void fetch(uint first_k) {
    const uint BLOCK_SIZE = ELEMENT == Q8 ? Q8_BLOCK_SIZE : 4 * PANEL, RUN_SIZE = ELEMENT == Q8 ? PANEL : 2 * PANEL;
    [[unroll]] for (uint s = 0; s < STEPS; s++) [[unroll]] for (uint i = 0; i < RUNS; i++) {
        uint run = RUNS % 2 == 0 ? i : first_run() + i, first_block = first_k / BLOCK + (RUNS % 2 == 0 ? first_run() / 2 : 0);
        // Past the depth the left tile is zero, so any finite weights will do.
        uint block = min(first_block + s * STEP / BLOCK + run / 2, (depth - 1) / BLOCK) * BLOCK_SIZE;
        uint line = weight_line(ELEMENT, own_output(), 0) + block + run % 2 * RUN_SIZE;
        next_right[s][i][0] = weight_lines[line];
        if (ELEMENT != Q8) next_right[s][i][1] = weight_lines[line + PANEL];
        else if (i == scale_run(i)) next_right[s][i][1].x = weight_words[q8_scale_word(own_output(), 0) + 4 * block];
    }
    if (ACCESS == HALVES) [[unroll]] for (uint s = 0; s < STEPS; s++) [[unroll]] for (uint i = 0; i < OWN_ROWS; i++) {
        next_left[s][i] = source_octets[left_octet(i, first_k + s * STEP + own_k())];
    }
}

void stash(uint s, uint first_k) {
    uint left = thread() / OCTETS * PITCH + thread() % OCTETS;
    [[dont_flatten]] if (first_k + own_k() < depth) {
        [[unroll]] for (uint i = 0; i < OWN_ROWS; i++) tiles[left + i * LOAD_ROWS * PITCH] = next_left[s][i];
    } else {
        [[unroll]] for (uint i = 0; i < OWN_ROWS; i++) tiles[left + i * LOAD_ROWS * PITCH] = uvec4(0);
    }
    uint right = RIGHT_START + thread() % TILE_COLUMNS * PITCH + 2 * first_run();
    [[unroll]] for (uint i = 0; i < RUNS; i++) {
        uvec4 first = next_right[s][i][0], second = next_right[s][i][1];
        f16vec2 scale = unpackFloat2x16(next_right[s][scale_run(i)][1].x >> (thread() % 2 * 16)).xx;
        tiles[right + 2 * i] = ELEMENT == Q8 ? dequantize(first.xy, scale) : first;
        tiles[right + 2 * i + 1] = ELEMENT == Q8 ? dequantize(first.zw, scale) : second;
    }
}

void multiply() {
    [[unroll]] for (uint k = 0; k < STEP / SPLIT_K; k += K) {
        uint octet = split * (OCTETS / SPLIT_K) + k / 8;
        Right right[OWN_ACROSS];
        [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) {
            coopMatLoad(right[a], tiles, RIGHT_START + (across * OWN_ACROSS + a) * N * PITCH + octet, PITCH, BY_COLUMNS);
        }
        [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) {
            Left left;
            coopMatLoad(left, tiles, (down * OWN_DOWN + d) * M * PITCH + octet, PITCH, BY_ROWS);
            [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) sums[d][a] = coopMatMulAdd(left, right[a], sums[d][a]);
        }
    }
}

void main() {
    start_tile();
    fetch(0);
    if (FETCHES_EARLY) fetch_for_epilogue();
    if (ACCESS == FLOATS) fetch_normalised(next_left);
    for (uint first_k = 0; first_k < (ACCESS == FLOATS ? 1 : depth); first_k += STEPS * STEP) {
        [[unroll]] for (uint s = 0; s < STEPS; s++) {
            stash(s, first_k + s * STEP);
            barrier();
            if (ACCESS == HALVES && s == STEPS - 1 && first_k + STEPS * STEP < depth) fetch(first_k + STEPS * STEP);
            multiply();
            barrier();
        }
    }
    finish_tile();
}
