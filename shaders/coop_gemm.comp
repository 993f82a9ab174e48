#version 450
// GEMM on cooperative matrices. Q8 weights become halves on their way into shared memory. Expanded ones go straight
// to registers, since it is the traffic through shared memory and the first-level cache that limits large tiles.
//
// A source of floats is normalised as it is read, and must then be no deeper than the steps that are fetched together.
// Few subgroups fit on a core beside their sums, so nothing hides a thread's integer arithmetic. Hence each thread
// keeps to one output and one octet of the depth, and its addresses differ by constants.
#extension GL_KHR_shader_subgroup_shuffle : require
#include "fragments.glsl"
#include "values.glsl"
#include "gemm.glsl"
#include "tile.glsl"
#include "dequantize.glsl"
#include "expanded.glsl"

layout(constant_id = 12) const uint ELEMENT = Q8;
layout(constant_id = 15) const uint IS_EXPANDED = 0;

layout(set = 1, binding = 3) readonly buffer ExpandedLines { uvec4 expanded_lines[]; };

const uint THREADS = DOWN * ACROSS * SPLIT_K * LANES;
const uint TILE_ROWS = DOWN * OWN_DOWN * M, TILE_COLUMNS = ACROSS * OWN_ACROSS * N;
// The odd pitch spreads a fragment's rows over the banks.
const uint OCTETS = STEP / 8, PITCH = OCTETS + 1, RIGHT_START = TILE_ROWS * PITCH;
const uint LOAD_ROWS = THREADS / OCTETS, LEFT_LOADS = TILE_ROWS / LOAD_ROWS, RUNS = TILE_COLUMNS * (STEP / 16) / THREADS;
// Expanded weights are fetched a step ahead, and their buffer has room for that after its end.
const uint SLICES = STEP / K;
const uint OWN_VECTORS = OWN_ACROSS * N / 4, SUMS_PITCH = OWN_VECTORS + 2;
const uint PASS_ROWS = SPLIT_K * LANES / OWN_VECTORS, PASSES = (M + PASS_ROWS - 1) / PASS_ROWS;
// Small tiles wait on memory and have registers to spare; large ones are the reverse.
const bool FETCHES_EARLY = OWN_DOWN * OWN_ACROSS <= 4;

#include "epilogue.glsl"

shared uvec4 tiles[SHARED_LINES];

uvec4 next_left[STEPS][LEFT_LOADS];
// A run of 16 weights: a line of quants and its scale, or two lines of halves.
uvec4 next_right[STEPS][RUNS][2];
uvec4 next_slices[SLICES][OWN_ACROSS];

uint own_k() { return thread() % OCTETS * 8; }
uint own_output() { return min(gl_WorkGroupID.x * TILE_COLUMNS + thread() % TILE_COLUMNS, columns - 1); }
uint first_run() { return thread() / TILE_COLUMNS * RUNS; }
// A block's runs share one load of its scale. A second would become a copy, which waits for the first.
uint scale_run(uint run) { return RUNS % 2 == 0 ? run & ~1u : run; }

// In units of `width` elements.
uint left_index(uint load, uint k, uint width) {
    uint stride = source.stride / width, first_row = gl_WorkGroupID.y * TILE_ROWS + thread() / OCTETS;
    return min(first_row * stride + load * LOAD_ROWS * stride, (rows - 1) * stride) + (source.offset + min(k, depth - 8)) / width;
}

void fetch_left(uint first_k) {
    [[unroll]] for (uint s = 0; s < STEPS; s++) [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) {
        next_left[s][i] = source_octets[left_index(i, first_k + s * STEP + own_k(), 8)];
    }
}

void fetch_right(uint first_k) {
    const uint BLOCK_SIZE = ELEMENT == Q8 ? Q8_BLOCK_SIZE : 4 * PANEL, RUN_SIZE = ELEMENT == Q8 ? PANEL : 2 * PANEL;
    if (IS_EXPANDED == 0) [[unroll]] for (uint s = 0; s < STEPS; s++) [[unroll]] for (uint i = 0; i < RUNS; i++) {
        uint run = RUNS % 2 == 0 ? i : first_run() + i, first_block = first_k / BLOCK + (RUNS % 2 == 0 ? first_run() / 2 : 0);
        // Past the depth the left tile is zero, so any finite weights will do.
        uint block = min(first_block + s * STEP / BLOCK + run / 2, (depth - 1) / BLOCK) * BLOCK_SIZE;
        uint line = weight_line(ELEMENT, own_output(), 0) + block + run % 2 * RUN_SIZE;
        next_right[s][i][0] = weight_lines[line];
        if (ELEMENT != Q8) next_right[s][i][1] = weight_lines[line + PANEL];
        else if (i == scale_run(i)) next_right[s][i][1].x = weight_words[q8_scale_word(own_output(), 0) + 4 * block];
    }
}

// The threads of a row lie side by side in one subgroup.
float row_sum(float x) {
    [[unroll]] for (uint span = 1; span < OCTETS; span *= 2) x += subgroupShuffleXor(x, span);
    return x;
}

void fetch_normalised() {
    vec4 x[LEFT_LOADS][2 * STEPS], gains[2 * STEPS], biases[2 * STEPS];
    float shares[2 * STEPS];
    [[unroll]] for (uint v = 0; v < 2 * STEPS; v++) {
        uint k = v / 2 * STEP + own_k(), vector = min(k, depth - 8) / 4 + v % 2;
        [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) x[i][v] = source_vectors[left_index(i, k, 4) + v % 2];
        gains[v] = norm_vectors[vector];
        biases[v] = norm_vectors[depth / 4 + vector];
        shares[v] = k < depth ? 1.0 / float(depth) : 0.0;
    }
    [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) {
        float mean = 0.0, variance = 0.0;
        [[unroll]] for (uint v = 0; v < 2 * STEPS; v++) mean += shares[v] * dot(x[i][v], vec4(1));
        mean = row_sum(mean);
        [[unroll]] for (uint v = 0; v < 2 * STEPS; v++) variance += shares[v] * dot(x[i][v] - mean, x[i][v] - mean);
        float inverse = inverse_deviation(row_sum(variance), epsilon);
        [[unroll]] for (uint v = 0; v < 2 * STEPS; v++) x[i][v] = fma((x[i][v] - mean) * inverse, gains[v], biases[v]) * norm_gain;
        [[unroll]] for (uint s = 0; s < STEPS; s++) next_left[s][i] = uvec4(pack_halves(x[i][2 * s]), pack_halves(x[i][2 * s + 1]));
    }
}

void stash(uint s, uint first_k) {
    uint left = thread() / OCTETS * PITCH + thread() % OCTETS;
    [[dont_flatten]] if (first_k + own_k() < depth) {
        [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) tiles[left + i * LOAD_ROWS * PITCH] = next_left[s][i];
    } else {
        [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) tiles[left + i * LOAD_ROWS * PITCH] = uvec4(0);
    }
    uint right = RIGHT_START + thread() % TILE_COLUMNS * PITCH + 2 * first_run();
    if (IS_EXPANDED == 0) [[unroll]] for (uint i = 0; i < RUNS; i++) {
        uvec4 first = next_right[s][i][0], second = next_right[s][i][1];
        f16vec2 scale = unpackFloat2x16(next_right[s][scale_run(i)][1].x >> (thread() % 2 * 16)).xx;
        tiles[right + 2 * i] = ELEMENT == Q8 ? dequantize(first.xy, scale) : first;
        tiles[right + 2 * i + 1] = ELEMENT == Q8 ? dequantize(first.zw, scale) : second;
    }
}

Right fragment_of(uvec4 line) {
    Right right;
    [[unroll]] for (uint word = 0; word < 4; word++) {
        f16vec2 pair = unpackFloat2x16(line[word]);
        right[2 * word] = pair.x;
        right[2 * word + 1] = pair.y;
    }
    return right;
}

// Waits for the subgroups that share this one's results.
void team_barrier() {
    if (SPLIT_K > 1) barrier();
    else subgroupBarrier();
}

void main() {
    uint split = gl_SubgroupID % SPLIT_K, across = gl_SubgroupID / SPLIT_K % ACROSS, down = gl_SubgroupID / (SPLIT_K * ACROSS);
    uint member = split * LANES + gl_SubgroupInvocationID, pass_row = member / OWN_VECTORS;
    uint column = gl_WorkGroupID.x * TILE_COLUMNS + across * OWN_ACROSS * N + member % OWN_VECTORS * 4;
    // A thread that has no row in a fragment is given one past the end.
    uint row = pass_row < M ? gl_WorkGroupID.y * TILE_ROWS + down * OWN_DOWN * M + pass_row : rows;
    Sums sums[OWN_DOWN][OWN_ACROSS];
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) sums[d][a] = Sums(0.0);

    fetch_right(0);
    uint slice = expanded_line(min(gl_WorkGroupID.x * ACROSS + across, (columns - 1) / (OWN_ACROSS * N)) * OWN_ACROSS * N, 0);
    if (IS_EXPANDED == 1) [[unroll]] for (uint i = 0; i < SLICES; i++) [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) {
        next_slices[i][a] = expanded_lines[slice + i * SLICE_LINES + a * LANES];
    }
    if (ACCESS == HALVES) fetch_left(0);
    if (FETCHES_EARLY) fetch_gains(column);
    if (FETCHES_EARLY) fetch_residuals(row, column);
    if (ACCESS == FLOATS) fetch_normalised();
    for (uint first_k = 0; first_k < (ACCESS == FLOATS ? 1 : depth); first_k += STEPS * STEP) {
        [[unroll]] for (uint s = 0; s < STEPS; s++) {
            stash(s, first_k + s * STEP);
            barrier();
            if (ACCESS == HALVES && s == STEPS - 1 && first_k + STEPS * STEP < depth) {
                fetch_left(first_k + STEPS * STEP);
                fetch_right(first_k + STEPS * STEP);
            }
            if (IS_EXPANDED == 1) [[unroll]] for (uint i = 0; i < SLICES; i++) {
                Left left[OWN_DOWN];
                [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) {
                    coopMatLoad(left[d], tiles, (down * OWN_DOWN + d) * M * PITCH + i * K / 8, PITCH, BY_ROWS);
                }
                [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) {
                    Right right = fragment_of(next_slices[i][a]);
                    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) sums[d][a] = coopMatMulAdd(left[d], right, sums[d][a]);
                    next_slices[i][a] = expanded_lines[slice + (i + SLICES) * SLICE_LINES + a * LANES];
                }
            }
            slice += SLICES * SLICE_LINES;
            if (IS_EXPANDED == 0) [[unroll]] for (uint k = 0; k < STEP / SPLIT_K; k += K) {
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
            barrier();
        }
    }
    if (!FETCHES_EARLY) fetch_gains(column);

    // A fragment's layout is the driver's secret, so the sums pass through shared memory, a band of rows at a time.
    // Unrolled, this loop doubles the time to compile.
    const uint BAND_LINES = M * SUMS_PITCH;
    uint first = (gl_SubgroupID - split) * BAND_LINES + pass_row % M * SUMS_PITCH + member % OWN_VECTORS;
    [[dont_unroll]] for (uint band = 0; band < OWN_DOWN; band++) {
        if (!FETCHES_EARLY || band > 0) fetch_residuals(row + band * M, column);
        if (band > 0) team_barrier();
        // Registers cannot be indexed.
        [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) [[dont_flatten]] if (d == band) {
            [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) {
                coopMatStore(sums[d][a], tiles, gl_SubgroupID * BAND_LINES + a * (N / 4), SUMS_PITCH, BY_ROWS);
            }
        }
        team_barrier();
        vec4 totals[PASSES];
        [[unroll]] for (uint p = 0; p < PASSES; p++) {
            totals[p] = uintBitsToFloat(tiles[first + p * PASS_ROWS * SUMS_PITCH]);
            [[unroll]] for (uint s = 1; s < SPLIT_K; s++) totals[p] += uintBitsToFloat(tiles[first + p * PASS_ROWS * SUMS_PITCH + s * BAND_LINES]);
        }
        finish(totals, row + band * M, column);
    }
}
