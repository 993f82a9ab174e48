#version 450
// The portable GEMM: f32 tiles in shared memory, the next tile fetched while this one is multiplied.
#include "values.glsl"
#include "gemm.glsl"
#include "thread_tile.glsl"
#include "repeat.glsl"

const uint QUADS = STEP / 4;
const uint LEFT_LOADS = TILE_ROWS * QUADS / THREADS, RIGHT_LOADS = TILE_COLUMNS * (STEP / 8) / THREADS;
// Each vector holds four depths. The odd pitch spreads a row's vectors over the banks.
const uint LEFT_PITCH = TILE_ROWS + 1, RIGHT_START = QUADS * LEFT_PITCH;

#include "stencil.glsl"

vec4 next_left[LEFT_LOADS];
uvec4 next_right[RIGHT_LOADS][2];
uvec2 patches[LEFT_LOADS];

uint left_row(uint load) {
    return min(gl_WorkGroupID.y * TILE_ROWS + (gl_LocalInvocationIndex + load * THREADS) / QUADS, rows - 1);
}

void fetch(uint first_k) {
    View view = View(source.offset + gl_WorkGroupID.z * group_stride, source.stride, source.is_f16);
    if (IS_CONV2D == 1) {
        uvec2 tap = tap_at(first_k + gl_LocalInvocationIndex % QUADS * 4);
        [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) next_left[i] = load_tap(patches[i], tap);
    } else [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) {
        uint item = gl_LocalInvocationIndex + i * THREADS;
        next_left[i] = load_source(view, left_row(i), first_k + item % QUADS * 4, depth);
    }
    [[unroll]] for (uint i = 0; i < RIGHT_LOADS; i++) {
        uint item = gl_LocalInvocationIndex + i * THREADS;
        // Past the depth the left tile is zero, so any finite weights will do.
        uint k = min(first_k + item / TILE_COLUMNS * 8, (depth - 1) & ~7u);
        uint line = weight_line(element, output_at(item), k);
        next_right[i][0] = weight_lines[line];
        if (element == Q8) next_right[i][1].x = weight_words[q8_scale_word(output_at(item), k)];
        if (element == F32) next_right[i][1] = weight_lines[line + PANEL];
    }
}

void stash() {
    [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) {
        uint item = gl_LocalInvocationIndex + i * THREADS;
        tiles[item % QUADS * LEFT_PITCH + item / QUADS] = floatBitsToUint(next_left[i]);
    }
    [[unroll]] for (uint i = 0; i < RIGHT_LOADS; i++) {
        uint item = gl_LocalInvocationIndex + i * THREADS, octet = item / TILE_COLUMNS;
        uvec4 line = next_right[i][0];
        vec4 low = uintBitsToFloat(line), high = uintBitsToFloat(next_right[i][1]);
        if (element == Q8) {
            float scale = q8_scale(next_right[i][1].x, output_at(item));
            uvec2 words = octet % 2 == 0 ? line.xy : line.zw;
            low = unpack_quants(words.x) * scale;
            high = unpack_quants(words.y) * scale;
        } else if (element == F16) {
            low = unpack_halves(line.xy);
            high = unpack_halves(line.zw);
        }
        uint index = RIGHT_START + 2 * octet * TILE_COLUMNS + item % TILE_COLUMNS;
        tiles[index] = floatBitsToUint(low);
        tiles[index + TILE_COLUMNS] = floatBitsToUint(high);
    }
}

void multiply(uint quad) {
    vec4 left[OWN_DOWN];
    [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) left[r] = uintBitsToFloat(tiles[quad * LEFT_PITCH + r * DOWN + down]);
    [[unroll]] for (uint v = 0; v < OWN_ACROSS; v++) [[unroll]] for (uint c = 0; c < 4; c++) {
        vec4 right = uintBitsToFloat(tiles[RIGHT_START + quad * TILE_COLUMNS + c * TILE_VECTORS + v * ACROSS + across]);
        [[unroll]] for (uint k = 0; k < 4; k++) [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) {
            sums[r][v][c] = fma(left[r][k], right[k], sums[r][v][c]);
        }
    }
}

void main() {
    start_tile();
    if (IS_CONV2D == 1) [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) patches[i] = patch_of(left_row(i));
    fetch(0);
    for (uint first_k = 0; first_k < depth; first_k += STEP) {
        stash();
        barrier();
        if (first_k + STEP < depth) fetch(first_k + STEP);
        REPEAT(q, QUADS / SPLIT_K, multiply(split * (QUADS / SPLIT_K) + q))
        barrier();
    }
    finish_tile();
}
