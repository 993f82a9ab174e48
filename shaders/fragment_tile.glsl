// A GEMM's tile whose members are subgroups. Each owns OWN_DOWN by OWN_ACROSS fragments of sums.
//
// A fragment's layout is the driver's secret, so the sums reach the epilogue through shared memory, in bands of
// BAND_DOWN fragments. That is declared before this.

const uint THREADS = DOWN * ACROSS * SPLIT_K * LANES;
const uint TILE_ROWS = DOWN * OWN_DOWN * M, TILE_COLUMNS = ACROSS * OWN_ACROSS * N;
const uint OWN_VECTORS = OWN_ACROSS * N / 4, SUMS_PITCH = OWN_VECTORS + 2, BAND_ROWS = BAND_DOWN * M, BAND_LINES = BAND_ROWS * SUMS_PITCH;
const uint PASS_ROWS = SPLIT_K * LANES / OWN_VECTORS, PASSES = (BAND_ROWS + PASS_ROWS - 1) / PASS_ROWS;
// Small tiles wait on memory and have registers to spare; large ones are the reverse.
const bool FETCHES_EARLY = OWN_DOWN * OWN_ACROSS <= 4;

#include "epilogue.glsl"

shared uvec4 tiles[SHARED_LINES];

uint split, across, down;
Sums sums[OWN_DOWN][OWN_ACROSS];

uint member() { return split * LANES + gl_SubgroupInvocationID; }
uint pass_row() { return member() / OWN_VECTORS; }
uint result_column() { return gl_WorkGroupID.x * TILE_COLUMNS + across * OWN_ACROSS * N + member() % OWN_VECTORS * 4; }
// A thread that has no row in a band is given one past the end.
uint result_row() { return pass_row() < BAND_ROWS ? gl_WorkGroupID.y * TILE_ROWS + down * OWN_DOWN * M + pass_row() : rows; }

void start_tile() {
    split = gl_SubgroupID % SPLIT_K;
    across = gl_SubgroupID / SPLIT_K % ACROSS;
    down = gl_SubgroupID / (SPLIT_K * ACROSS) % DOWN;
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) sums[d][a] = Sums(0.0);
}

void fetch_for_epilogue() {
    fetch_gains(result_column());
    fetch_residuals(result_row(), result_column());
}

// Waits for the subgroups that share this one's results.
void team_barrier() {
    if (SPLIT_K > 1) barrier();
    else subgroupBarrier();
}

// No subgroup may still be reading the operands.
void finish_tile() {
    if (!FETCHES_EARLY) fetch_for_epilogue();
    uint first = (gl_SubgroupID - split) * BAND_LINES + pass_row() % BAND_ROWS * SUMS_PITCH + member() % OWN_VECTORS;
    // Unrolled, this loop doubles the time to compile.
    [[dont_unroll]] for (uint band = 0; band < OWN_DOWN; band += BAND_DOWN) {
        // Registers cannot be indexed.
        [[unroll]] for (uint top = 0; top < OWN_DOWN; top += BAND_DOWN) [[dont_flatten]] if (top == band) {
            [[unroll]] for (uint d = 0; d < BAND_DOWN; d++) [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) {
                coopMatStore(sums[top + d][a], tiles, gl_SubgroupID * BAND_LINES + (d * M * SUMS_PITCH + a * (N / 4)), SUMS_PITCH, BY_ROWS);
            }
        }
        team_barrier();
        vec4 totals[PASSES];
        [[unroll]] for (uint p = 0; p < PASSES; p++) {
            totals[p] = uintBitsToFloat(tiles[first + p * PASS_ROWS * SUMS_PITCH]);
            [[unroll]] for (uint s = 1; s < SPLIT_K; s++) totals[p] += uintBitsToFloat(tiles[first + (p * PASS_ROWS * SUMS_PITCH + s * BAND_LINES)]);
        }
        bool is_last = band + BAND_DOWN >= OWN_DOWN;
        finish(totals, result_row() + band * M, result_column(), is_last ? 0 : BAND_ROWS);
        if (!is_last) team_barrier();
    }
}
