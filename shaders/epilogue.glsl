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

// If more results follow, `rows_to_next` further down, their residuals are asked for ahead of these stores.
void finish(vec4 sums[PASSES], uint row, uint column, uint rows_to_next) {
    float gain = 3 * column < columns ? query_gain : 3 * column < 2 * columns ? key_gain : value_gain;
    // The target's gain costs nothing here, unless a curve comes after it.
    float early_gain = activation == GELU || activation == SILU ? 1.0 : gain;
    // Nor does the half in ReLU, which is (x + |x|) / 2, unless a residual comes between.
    if (IS_CONV2D == 0 && activation == RELU) early_gain *= 0.5;
    [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] = fma(sums[p], source_gain * column_gains * early_gain, column_biases * early_gain);
    if (IS_CONV2D == 1 && adds_to_target) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] += residuals[p];
    [[dont_flatten]] if (activation == GELU) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] = gelu(sums[p]) * gain;
    [[dont_flatten]] if (activation == SILU) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] *= sigmoid(sums[p]) * gain;
    [[dont_flatten]] if (activation == RELU) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] = IS_CONV2D == 0 ? sums[p] + abs(sums[p]) : relu(sums[p]);
    [[dont_flatten]] if (activation == LEAKY_RELU) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] = leaky_relu(sums[p]);
    // The stores' addresses are found outside their branches, which can then be predicates.
    uint own_rows = column < columns && row < rows ? rows - row : 0;
    uint first = vector_index(group_target(false), row, column), apart = PASS_ROWS * (target.stride / 4);
    [[dont_flatten]] if (target.is_f16) {
        [[unroll]] for (uint p = 0; p < PASSES; p++) if (p * PASS_ROWS < own_rows) target_halves[first + p * apart] = pack_halves(sums[p]);
    } else {
        if (IS_CONV2D == 0 && adds_to_target) [[unroll]] for (uint p = 0; p < PASSES; p++) sums[p] += residuals[p];
        if (rows_to_next > 0) fetch_residuals(row + rows_to_next, column);
        [[unroll]] for (uint p = 0; p < PASSES; p++) if (p * PASS_ROWS < own_rows) {
            if (ACCESS == ANY) store_target(group_target(false), row + p * PASS_ROWS, column, columns, sums[p]);
            else target_vectors[first + p * apart] = sums[p];
        }
    }
}
