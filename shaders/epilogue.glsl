// Turns a matmul's sums into results. A thread takes four columns of PASSES rows, which lie PASS_ROWS apart.
// Each choice is made once for all those rows, so that their loads and stores overlap.

vec4 column_gains, column_biases, residuals[PASSES];

void fetch_gains(uint column) {
    uint first_output = gl_WorkGroupID.z * columns;
    if (ACCESS == ANY) {
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uint index = gain_index(first_output + min(column + i, columns - 1));
            column_gains[i] = weight_floats[index];
            column_biases[i] = weight_floats[index + PANEL];
        }
    } else {
        uint line = gain_index(first_output + min(column, columns - 4)) / 4;
        column_gains = uintBitsToFloat(weight_lines[line]);
        column_biases = uintBitsToFloat(weight_lines[line + PANEL / 4]);
    }
}

View group_target(bool is_f16) { return View(target.offset + gl_WorkGroupID.z * columns, target.stride, is_f16); }

void fetch_residuals(uint row, uint column) {
    if (adds_to_target) [[unroll]] for (uint p = 0; p < PASSES; p++) {
        residuals[p] = load_target(group_target(false), min(row + p * PASS_ROWS, rows - 1), min(column, (columns - 1) & ~3u), columns);
    }
}

void finish(vec4 sums[PASSES], uint row, uint column) {
    [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] = fma(sums[p], source_gain * column_gains, column_biases);
    if (IS_CONV2D == 1 && adds_to_target) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] += residuals[p];
    [[dont_flatten]] if (activation == GELU) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] = gelu(sums[p]);
    [[dont_flatten]] if (activation == SILU) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] *= sigmoid(sums[p]);
    [[dont_flatten]] if (activation == RELU) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] = relu(sums[p]);
    [[dont_flatten]] if (activation == LEAKY_RELU) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] = leaky_relu(sums[p]);
    if (column >= columns) return;
    [[dont_flatten]] if (target.is_f16) {
        float gain = 3 * column < columns ? query_gain : 3 * column < 2 * columns ? key_gain : value_gain;
        [[unroll]] for (uint p = 0; p < PASSES; p++) if (row + p * PASS_ROWS < rows) {
            store_target(group_target(true), row + p * PASS_ROWS, column, columns, sums[p] * gain);
        }
    } else {
        if (IS_CONV2D == 0 && adds_to_target) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] += residuals[p];
        [[unroll]] for (uint p = 0; p < PASSES; p++) if (row + p * PASS_ROWS < rows) {
            store_target(group_target(false), row + p * PASS_ROWS, column, columns, sums[p]);
        }
    }
}
