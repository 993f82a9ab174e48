#version 450
// GEMM on integer dot products, for Q8 weights and a source that quantize.comp has written.
#extension GL_EXT_integer_dot_product : require
#include "values.glsl"
#include "gemm.glsl"
#include "thread_tile.glsl"

layout(set = 1, binding = 0) readonly buffer SourceLines { uvec4 source_lines[]; };

// Shared memory holds each line of the step for all rows and then all outputs.
const uint BLOCKS = STEP / BLOCK, LINES = 2 * BLOCKS, PITCH = TILE_ROWS + TILE_COLUMNS + 4;
const uint LOAD_ROWS = THREADS / LINES, LEFT_LOADS = TILE_ROWS / LOAD_ROWS, LOADS = LEFT_LOADS + TILE_COLUMNS / LOAD_ROWS;
// An integer that is added to this float's bits adds itself to the float. Converting is slow on many GPUs.
const float CARRIER = 12582912.0;

shared float scales[BLOCKS * PITCH];

uvec4 next_quants[LOADS];
uint next_scales[LOADS];

uint own_line() { return gl_LocalInvocationIndex % LINES; }
uint place(uint load) { return gl_LocalInvocationIndex / LINES + load * LOAD_ROWS; }

void fetch(uint first_k) {
    uint k = min(first_k + 16 * own_line(), depth - 16);
    [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) {
        uint start = source.offset + min(gl_WorkGroupID.y * TILE_ROWS + place(i), rows - 1) * source.stride;
        next_quants[i] = source_lines[start / 4 + k / 16];
        next_scales[i] = floatBitsToUint(source_scalars[start + depth / 4 + k / BLOCK]);
    }
    [[unroll]] for (uint i = LEFT_LOADS; i < LOADS; i++) {
        next_quants[i] = weight_lines[weight_line(Q8, output_at(place(i) - TILE_ROWS), k)];
        next_scales[i] = weight_words[q8_scale_word(output_at(place(i) - TILE_ROWS), k)];
    }
}

void stash(uint first_k) {
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        // The weights' quants are stored 128 too large.
        tiles[own_line() * PITCH + place(i)] = i < LEFT_LOADS ? next_quants[i] : next_quants[i] ^ 0x80808080u;
        float scale = i < LEFT_LOADS ? uintBitsToFloat(next_scales[i]) : q8_scale(next_scales[i], output_at(place(i) - TILE_ROWS));
        if (own_line() % 2 == 0) scales[own_line() / 2 * PITCH + place(i)] = first_k + 16 * own_line() < depth ? scale : 0.0;
    }
}

float scale_at(uint block, uint place) { return scales[block * PITCH + place]; }

void multiply(uint block) {
    ivec4 left[OWN_DOWN][2];
    float left_scales[OWN_DOWN];
    [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) {
        [[unroll]] for (uint h = 0; h < 2; h++) left[r][h] = ivec4(tiles[(2 * block + h) * PITCH + r * DOWN + down]);
        left_scales[r] = scale_at(block, r * DOWN + down);
    }
    [[unroll]] for (uint v = 0; v < OWN_ACROSS; v++) [[unroll]] for (uint c = 0; c < 4; c++) {
        uint place = TILE_ROWS + c * TILE_VECTORS + v * ACROSS + across;
        ivec4 right[2] = {ivec4(tiles[2 * block * PITCH + place]), ivec4(tiles[(2 * block + 1) * PITCH + place])};
        // A scale has eleven bits, so its product with the carrier is exact.
        precise float scale = scale_at(block, place), carried = CARRIER * scale;
        [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) {
            int total = floatBitsToInt(CARRIER);
            [[unroll]] for (uint i = 0; i < 8; i++) total += dotPacked4x8EXT(left[r][i / 4][i % 4], right[i / 4][i % 4]);
            precise float scaled = fma(intBitsToFloat(total), scale, -carried);
            sums[r][v][c] = fma(scaled, left_scales[r], sums[r][v][c]);
        }
    }
}

void main() {
    start_tile();
    fetch(0);
    for (uint first_k = 0; first_k < depth; first_k += STEP) {
        stash(first_k);
        barrier();
        if (first_k + STEP < depth) fetch(first_k + STEP);
        [[dont_unroll]] for (uint b = 0; b < BLOCKS / SPLIT_K; b++) multiply(b * SPLIT_K + split);
        barrier();
    }
    finish_tile();
}
