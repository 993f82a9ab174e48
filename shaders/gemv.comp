#version 450
// The matrix product for a few rows, as in a decoder's step. Each weight is read once, straight into registers.
#include "values.glsl"
#include "gemm.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint THREADS = 256;
layout(constant_id = 2) const uint ELEMENT = Q8;

// A workgroup makes OUTPUTS columns of ROWS rows. The threads of a column take turns with runs of 16 weights.
const uint OUTPUTS = 8, ROWS = 4, RUN = 16, SPLIT_K = THREADS / OUTPUTS;

shared float partials[ROWS * THREADS];

void load_run(uint output_index, uint k, out vec4 weights[4]) {
    uint first = weight_line(ELEMENT, output_index, k);
    if (ELEMENT == Q8) {
        uvec4 line = weight_lines[first];
        float scale = unpackHalf2x16(q8_scale_pair(output_index, k) >> (output_index % 2 * 16)).x;
        [[unroll]] for (uint i = 0; i < 4; i++) weights[i] = unpack_quants(line[i]) * scale;
    } else if (ELEMENT == F16) {
        [[unroll]] for (uint i = 0; i < 2; i++) {
            uvec4 line = weight_lines[first + i * PANEL];
            weights[2 * i] = vec4(unpackHalf2x16(line.x), unpackHalf2x16(line.y));
            weights[2 * i + 1] = vec4(unpackHalf2x16(line.z), unpackHalf2x16(line.w));
        }
    } else {
        [[unroll]] for (uint i = 0; i < 4; i++) weights[i] = uintBitsToFloat(weight_lines[first + i * PANEL]);
    }
}

void main() {
    uint own = gl_LocalInvocationIndex, first_row = gl_WorkGroupID.y * ROWS, first_column = gl_WorkGroupID.x * OUTPUTS;
    uint output_index = min(first_column + own % OUTPUTS, columns - 1);
    // What the epilogue reads is fetched first, so that it has arrived by the end.
    uint row = first_row + own / 2, column = first_column + own % 2 * 4;
    Epilogue epilogue;
    vec4 residual;
    if (own < 2 * ROWS) {
        epilogue = load_epilogue(column);
        residual = load_residual(row, column);
    }

    const uint BATCH = 3;
    float sums[ROWS];
    [[unroll]] for (uint r = 0; r < ROWS; r++) sums[r] = 0.0;
    for (uint first_k = own / OUTPUTS * RUN; first_k < depth; first_k += BATCH * SPLIT_K * RUN) {
        vec4 weights[BATCH][4];
        // Past the depth the source reads as zero, so any finite weights will do.
        [[unroll]] for (uint b = 0; b < BATCH; b++) {
            load_run(output_index, min(first_k + b * SPLIT_K * RUN, (depth - 1) & ~(RUN - 1)), weights[b]);
        }
        [[unroll]] for (uint r = 0; r < ROWS; r++) if (first_row + r < rows) {
            vec4 total = vec4(0);
            [[unroll]] for (uint b = 0; b < BATCH; b++) [[unroll]] for (uint i = 0; i < 4; i++) {
                total = fma(weights[b][i], load_source(source, first_row + r, first_k + b * SPLIT_K * RUN + 4 * i, depth), total);
            }
            sums[r] += total.x + total.y + total.z + total.w;
        }
    }
    [[unroll]] for (uint r = 0; r < ROWS; r++) partials[r * THREADS + own] = sums[r];
    barrier();
    if (own >= 2 * ROWS) return;
    vec4 total = vec4(0);
    [[unroll]] for (uint s = 0; s < SPLIT_K; s++) [[unroll]] for (uint i = 0; i < 4; i++) {
        total[i] += partials[own / 2 * THREADS + s * OUTPUTS + own % 2 * 4 + i];
    }
    finish(epilogue, row, column, total, residual);
}
