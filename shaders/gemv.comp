#version 450
// The matmul for a few rows, as in a decoder's step. Each weight is read once, straight into registers.
// The source passes through shared memory, where it can be normalised and rounded while the weights arrive.
#include "values.glsl"
#include "gemm.glsl"
#include "blocks.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 1) const uint ELEMENT = Q8;
// Set beside dot_gemm.comp, so that a row's result does not depend on how many rows there are.
layout(constant_id = 2) const uint ROUNDS_SOURCE = 0;
layout(constant_id = 3) const uint OWN_RUNS = 5;

// A workgroup makes OUTPUTS columns of ROWS rows. The threads of a column take turns with runs of 16 weights.
const uint THREADS = 128, OUTPUTS = 8, ROWS = 4;
const uint RUN = 16, SPLIT_K = THREADS / OUTPUTS, SPAN = OWN_RUNS * SPLIT_K * RUN, RUN_LINES = ELEMENT == Q8 ? 1 : ELEMENT == F16 ? 2 : 4;
const uint HELD = (SPAN / 4 + THREADS - 1) / THREADS, GROUPS = 16, PASSES = 1, PASS_ROWS = 1;

#include "epilogue.glsl"

shared vec4 staged[HELD * THREADS];
shared vec4 partials[ROWS * THREADS / 4];
shared vec4 subtotals[GROUPS / 4];

uint own;
uvec4 lines[OWN_RUNS][RUN_LINES];
uint scale_words[OWN_RUNS];
vec4 held[HELD], norm_gains[HELD], norm_biases[HELD];

uint own_output() { return min(gl_WorkGroupID.x * OUTPUTS + own % OUTPUTS, columns - 1); }
uint run_start(uint run) { return (run * SPLIT_K + own / OUTPUTS) * RUN; }
uint held_column(uint i) { return 4 * (i * THREADS + own); }

void fetch_weights(uint first_k) {
    [[unroll]] for (uint run = 0; run < OWN_RUNS; run++) {
        // Past the depth the source reads as zero, so any finite weights will do.
        uint k = min(first_k + run_start(run), (depth - 1) & ~(RUN - 1));
        [[unroll]] for (uint i = 0; i < RUN_LINES; i++) lines[run][i] = weight_lines[weight_line(ELEMENT, own_output(), k) + i * PANEL];
        if (ELEMENT == Q8) scale_words[run] = weight_words[q8_scale_word(own_output(), k)];
    }
}

void fetch_row(uint row, uint first_k) {
    [[unroll]] for (uint i = 0; i < HELD; i++) held[i] = load_source(source, min(row, rows - 1), first_k + held_column(i), depth);
}

float row_mean(vec4 sums) {
    partials[own / 4][own % 4] = sums.x + sums.y + sums.z + sums.w;
    barrier();
    if (own < GROUPS) {
        sums = vec4(0);
        [[unroll]] for (uint i = 0; i < THREADS / 4; i += GROUPS) sums += partials[i + own];
        subtotals[own / 4][own % 4] = sums.x + sums.y + sums.z + sums.w;
    }
    barrier();
    return dot(subtotals[0] + subtotals[1] + subtotals[2] + subtotals[3], vec4(1)) / float(depth);
}

// The row lies within one span.
void normalise() {
    vec4 sums = vec4(0), squares = vec4(0);
    [[unroll]] for (uint i = 0; i < HELD; i++) sums += held[i];
    float mean = row_mean(sums);
    [[unroll]] for (uint i = 0; i < HELD; i++) if (held_column(i) < depth) squares += (held[i] - mean) * (held[i] - mean);
    float inverse = inverse_deviation(row_mean(squares), epsilon);
    [[unroll]] for (uint i = 0; i < HELD; i++) if (held_column(i) < depth) {
        held[i] = fma((held[i] - mean) * inverse, norm_gains[i], norm_biases[i]);
    }
}

void stage() {
    [[unroll]] for (uint i = 0; i < HELD; i++) staged[i * THREADS + own] = held[i];
    barrier();
    if (ROUNDS_SOURCE == 0) return;
    if (own < SPAN / BLOCK) {
        vec4 x[BLOCK_VECTORS];
        [[unroll]] for (uint v = 0; v < BLOCK_VECTORS; v++) x[v] = staged[own * BLOCK_VECTORS + v];
        float scale = round_block(x);
        [[unroll]] for (uint v = 0; v < BLOCK_VECTORS; v++) staged[own * BLOCK_VECTORS + v] = x[v] * scale;
    }
    barrier();
}

float multiply() {
    float sum = 0.0;
    [[unroll]] for (uint run = 0; run < OWN_RUNS; run++) {
        vec4 total = vec4(0);
        [[unroll]] for (uint v = 0; v < 4; v++) {
            uvec4 line = lines[run][v * RUN_LINES / 4];
            vec4 weights = ELEMENT == Q8 ? unpack_quants(line[v]) : ELEMENT == F16 ? unpack_halves(v % 2 == 0 ? line.xy : line.zw) : uintBitsToFloat(line);
            total = fma(weights, staged[run_start(run) / 4 + v], total);
        }
        sum = fma(total.x + total.y + total.z + total.w, ELEMENT == Q8 ? q8_scale(scale_words[run], own_output()) : 1.0, sum);
    }
    return sum;
}

void main() {
    own = gl_LocalInvocationIndex;
    const uint VECTORS = OUTPUTS / 4;
    uint first_row = gl_WorkGroupID.y * ROWS, row = first_row + own / VECTORS, column = gl_WorkGroupID.x * OUTPUTS + own % VECTORS * 4;
    // What the end needs is fetched first, so that it has arrived by then.
    if (own < ROWS * VECTORS) {
        fetch_gains(column);
        fetch_residuals(row, column);
    }
    if (normalises) [[unroll]] for (uint i = 0; i < HELD; i++) {
        norm_gains[i] = norm_vectors[min(held_column(i), depth - 4) / 4];
        norm_biases[i] = norm_vectors[(depth + min(held_column(i), depth - 4)) / 4];
    }

    float sums[ROWS];
    [[unroll]] for (uint r = 0; r < ROWS; r++) sums[r] = 0.0;
    for (uint first_k = 0; first_k < depth; first_k += SPAN) {
        fetch_row(first_row, first_k);
        fetch_weights(first_k);
        [[dont_unroll]] for (uint r = 0; r < ROWS && first_row + r < rows; r++) {
            if (normalises) normalise();
            stage();
            if (r + 1 < ROWS) fetch_row(first_row + r + 1, first_k);
            float sum = multiply();
            // Registers cannot be indexed.
            [[unroll]] for (uint other = 0; other < ROWS; other++) sums[other] += other == r ? sum : 0.0;
            barrier();
        }
    }
    [[unroll]] for (uint r = 0; r < ROWS; r++) partials[(r * THREADS + own) / 4][own % 4] = sums[r];
    barrier();
    if (own >= ROWS * VECTORS) return;
    vec4 totals[PASSES] = {vec4(0)};
    [[unroll]] for (uint s = 0; s < SPLIT_K; s++) totals[0] += partials[(own / VECTORS * SPLIT_K + s) * VECTORS + own % VECTORS];
    finish(totals, row, column, 0);
}
