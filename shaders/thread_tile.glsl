// A GEMM's tile whose members are threads. Each owns OWN_DOWN rows of OWN_ACROSS vectors, spread over the tile.
#include "tile.glsl"

layout(local_size_x_id = 0) in;

const uint THREADS = DOWN * ACROSS * SPLIT_K;
const uint TILE_ROWS = DOWN * OWN_DOWN, TILE_VECTORS = ACROSS * OWN_ACROSS, TILE_COLUMNS = 4 * TILE_VECTORS;
const uint PASSES = SPLIT_K == 1 ? OWN_DOWN : 1, PASS_ROWS = DOWN;

#include "epilogue.glsl"

shared uvec4 tiles[SHARED_LINES];

uint across, down, split;
vec4 sums[OWN_DOWN][OWN_ACROSS];

void start_tile() {
    across = gl_LocalInvocationIndex % ACROSS;
    down = gl_LocalInvocationIndex / ACROSS % DOWN;
    split = gl_LocalInvocationIndex / (ACROSS * DOWN);
    [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) [[unroll]] for (uint v = 0; v < OWN_ACROSS; v++) sums[r][v] = vec4(0);
}

// Neighbouring threads own neighbouring vectors of the result, so their outputs lie side by side in shared memory.
uint output_at(uint place) {
    uint column = place % TILE_VECTORS * 4 + place % TILE_COLUMNS / TILE_VECTORS;
    return gl_WorkGroupID.z * columns + min(gl_WorkGroupID.x * TILE_COLUMNS + column, columns - 1);
}

void finish_tile() {
    uint first_row = gl_WorkGroupID.y * TILE_ROWS, first_column = gl_WorkGroupID.x * TILE_COLUMNS;
    vec4 totals[PASSES];
    if (SPLIT_K == 1) {
        // Left a loop, to compile sooner. Registers cannot be indexed, so each vector moves to the front.
        [[dont_unroll]] for (uint v = 0; v < OWN_ACROSS; v++) {
            uint column = first_column + 4 * (v * ACROSS + across);
            fetch_gains(column);
            fetch_residuals(first_row + down, column);
            [[unroll]] for (uint r = 0; r < PASSES; r++) {
                totals[r] = sums[r][0];
                [[unroll]] for (uint later = 1; later < OWN_ACROSS; later++) sums[r][later - 1] = sums[r][later];
            }
            finish(totals, first_row + down, column, 0);
        }
        return;
    }
    [[unroll]] for (uint r = 0; r < OWN_DOWN; r++) [[unroll]] for (uint v = 0; v < OWN_ACROSS; v++) {
        tiles[(split * TILE_ROWS + r * DOWN + down) * TILE_VECTORS + v * ACROSS + across] = floatBitsToUint(sums[r][v]);
    }
    barrier();
    for (uint item = gl_LocalInvocationIndex; item < TILE_ROWS * TILE_VECTORS; item += THREADS) {
        uint row = first_row + item / TILE_VECTORS, column = first_column + item % TILE_VECTORS * 4;
        fetch_gains(column);
        fetch_residuals(row, column);
        totals[0] = vec4(0);
        [[unroll]] for (uint s = 0; s < SPLIT_K; s++) totals[0] += uintBitsToFloat(tiles[s * TILE_ROWS * TILE_VECTORS + item]);
        finish(totals, row, column, 0);
    }
}
