#version 450
// The portable GEMM: f32 tiles in shared memory, the next tile fetched while this one is multiplied.
#include "values.glsl"
#include "gemm.glsl"
#include "tile.glsl"

layout(local_size_x_id = 0) in;

const uint THREADS = DOWN * ACROSS * SPLIT_K;
const uint TILE_ROWS = DOWN * OWN_DOWN, TILE_VECTORS = ACROSS * OWN_ACROSS, TILE_COLUMNS = 4 * TILE_VECTORS;
const uint QUADS = STEP / 4;
const uint LEFT_LOADS = TILE_ROWS * QUADS / THREADS, RIGHT_LOADS = TILE_COLUMNS * (STEP / 8) / THREADS;
// Each vector holds four depths. The odd pitch spreads a row's vectors over the banks.
const uint LEFT_PITCH = TILE_ROWS + 1, RIGHT_START = QUADS * LEFT_PITCH;

shared vec4 tiles[SHARED_LINES];

vec4 next_left[LEFT_LOADS];
uvec4 next_right[RIGHT_LOADS][2];

// Neighbouring threads own neighbouring vectors of the result, so their columns lie side by side here.
uint tile_column(uint item) { return item % TILE_VECTORS * 4 + item % TILE_COLUMNS / TILE_VECTORS; }

uint output_of(uint item) {
    return gl_WorkGroupID.z * columns + min(gl_WorkGroupID.x * TILE_COLUMNS + tile_column(item), columns - 1);
}

void fetch(uint first_k) {
    View view = View(source.offset + gl_WorkGroupID.z * group_stride, source.stride, source.is_f16);
    [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) {
        uint item = gl_LocalInvocationIndex + i * THREADS;
        uint row = min(gl_WorkGroupID.y * TILE_ROWS + item / QUADS, rows - 1);
        next_left[i] = load_source(view, row, first_k + item % QUADS * 4, depth);
    }
    [[unroll]] for (uint i = 0; i < RIGHT_LOADS; i++) {
        uint item = gl_LocalInvocationIndex + i * THREADS;
        // Past the depth the left tile is zero, so any finite weights will do.
        uint k = min(first_k + item / TILE_COLUMNS * 8, (depth - 1) & ~7u);
        uint line = weight_line(element, output_of(item), k);
        next_right[i][0] = weight_lines[line];
        if (element == Q8) next_right[i][1].x = q8_scale_pair(output_of(item), k);
        if (element == F32) next_right[i][1] = weight_lines[line + PANEL];
    }
}

void stash() {
    [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) {
        uint item = gl_LocalInvocationIndex + i * THREADS;
        tiles[item % QUADS * LEFT_PITCH + item / QUADS] = next_left[i];
    }
    [[unroll]] for (uint i = 0; i < RIGHT_LOADS; i++) {
        uint item = gl_LocalInvocationIndex + i * THREADS, octet = item / TILE_COLUMNS;
        uvec4 line = next_right[i][0];
        vec4 low = uintBitsToFloat(line), high = uintBitsToFloat(next_right[i][1]);
        if (element == Q8) {
            float scale = unpackHalf2x16(next_right[i][1].x >> (output_of(item) % 2 * 16)).x;
            uvec2 words = octet % 2 == 0 ? line.xy : line.zw;
            low = unpack_quants(words.x) * scale;
            high = unpack_quants(words.y) * scale;
        } else if (element == F16) {
            low = vec4(unpackHalf2x16(line.x), unpackHalf2x16(line.y));
            high = vec4(unpackHalf2x16(line.z), unpackHalf2x16(line.w));
        }
        uint index = RIGHT_START + 2 * octet * TILE_COLUMNS + item % TILE_COLUMNS;
        tiles[index] = low;
        tiles[index + TILE_COLUMNS] = high;
    }
}

void main() {
    uint across = gl_LocalInvocationIndex % ACROSS;
    uint down = gl_LocalInvocationIndex / ACROSS % DOWN;
    uint split = gl_LocalInvocationIndex / (ACROSS * DOWN);
    vec4 sums[OWN_DOWN][OWN_ACROSS];
    [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) [[unroll]] for (uint v = 0; v < OWN_ACROSS; v++) sums[r][v] = vec4(0);

    fetch(0);
    for (uint first_k = 0; first_k < depth; first_k += STEP) {
        stash();
        barrier();
        if (first_k + STEP < depth) fetch(first_k + STEP);
        [[unroll]] for (uint q = 0; q < QUADS / SPLIT_K; q++) {
            uint quad = split * (QUADS / SPLIT_K) + q;
            vec4 left[OWN_DOWN];
            [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) left[r] = tiles[quad * LEFT_PITCH + r * DOWN + down];
            [[unroll]] for (uint v = 0; v < OWN_ACROSS; v++) [[unroll]] for (uint c = 0; c < 4; c++) {
                vec4 right = tiles[RIGHT_START + quad * TILE_COLUMNS + c * TILE_VECTORS + v * ACROSS + across];
                [[unroll]] for (uint k = 0; k < 4; k++) [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) {
                    sums[r][v][c] = fma(left[r][k], right[k], sums[r][v][c]);
                }
            }
        }
        barrier();
    }

    uint first_row = gl_WorkGroupID.y * TILE_ROWS, first_column = gl_WorkGroupID.x * TILE_COLUMNS;
    if (SPLIT_K == 1) {
        // Left a loop, to compile sooner. Registers cannot be indexed, so each vector moves to the front.
        [[dont_unroll]] for (uint v = 0; v < OWN_ACROSS; v++) {
            uint column = first_column + 4 * (v * ACROSS + across);
            Epilogue epilogue = load_epilogue(column);
            vec4 residuals[OWN_DOWN];
            [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) residuals[r] = load_residual(first_row + r * DOWN + down, column);
            [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) {
                finish(epilogue, first_row + r * DOWN + down, column, sums[r][0], residuals[r]);
                [[unroll]] for (uint later = 1; later < OWN_ACROSS; later++) sums[r][later - 1] = sums[r][later];
            }
        }
        return;
    }
    [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) [[unroll]] for (uint v = 0; v < OWN_ACROSS; v++) {
        tiles[(split * TILE_ROWS + r * DOWN + down) * TILE_VECTORS + v * ACROSS + across] = sums[r][v];
    }
    barrier();
    for (uint item = gl_LocalInvocationIndex; item < TILE_ROWS * TILE_VECTORS; item += THREADS) {
        vec4 total = vec4(0);
        [[unroll]] for (uint s = 0; s < SPLIT_K; s++) total += tiles[s * TILE_ROWS * TILE_VECTORS + item];
        uint row = first_row + item / TILE_VECTORS, column = first_column + item % TILE_VECTORS * 4;
        finish(load_epilogue(column), row, column, total, load_residual(row, column));
    }
}
