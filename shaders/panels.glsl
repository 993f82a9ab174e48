// What the products of both tiers share: their constants, the weights' layout (see panels.rs) and the epilogue.

layout(push_constant) uniform Constants {
    View source;
    View target;
    uint rows;
    uint columns;
    uint depth;
    uint element;
    uint panel_size;
    uint activation;
    uint adds_to_target;
    // A grouped convolution runs its groups along z, each this far into the source.
    uint group_stride;
    float source_gain;
    // Queries, keys and values are narrowed with a gain each.
    float target_gains[3];
};

layout(set = 0, binding = 0) readonly buffer WeightFloats { float weight_floats[]; };
layout(set = 0, binding = 0) readonly buffer WeightWords { uint weight_words[]; };
layout(set = 0, binding = 0) readonly buffer WeightLines { uvec4 weight_lines[]; };

const uint F32 = 0, F16 = 1, Q8 = 2;
// Sizes count lines of 16 bytes.
const uint PANEL = 32, BLOCK = 32, HEADER_SIZE = 16, Q8_QUANTS_SIZE = 64, Q8_BLOCK_SIZE = 68;

// The line that holds one output's weight at depth k.
uint weight_line(uint kind, uint output_index, uint k) {
    uint first = output_index / PANEL * panel_size + HEADER_SIZE + output_index % PANEL;
    if (kind == Q8) return first + k / BLOCK * Q8_BLOCK_SIZE + k % BLOCK / 16 * PANEL;
    return first + (kind == F16 ? k / 8 : k / 4) * PANEL;
}

// Two outputs' block scales: an even output's is the low half.
uint q8_scale_pair(uint output_index, uint k) {
    uint line = output_index / PANEL * panel_size + HEADER_SIZE + k / BLOCK * Q8_BLOCK_SIZE + Q8_QUANTS_SIZE;
    return weight_words[4 * line + output_index % PANEL / 2];
}

struct Epilogue { vec4 gain; vec4 bias; };

Epilogue load_epilogue(uint column) {
    Epilogue epilogue;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        uint output_index = gl_WorkGroupID.z * columns + min(column + i, columns - 1);
        uint index = 4 * (output_index / PANEL * panel_size) + output_index % PANEL;
        epilogue.gain[i] = weight_floats[index];
        epilogue.bias[i] = weight_floats[index + PANEL];
    }
    return epilogue;
}

void finish(Epilogue epilogue, uint row, uint column, vec4 sums) {
    if (row >= rows || column >= columns) return;
    View view = View(target.offset + gl_WorkGroupID.z * columns, target.stride, target.form);
    vec4 x = activate(sums * (source_gain * epilogue.gain) + epilogue.bias, activation);
    if (adds_to_target != 0) x += load_target(view, row, column, columns);
    float gain = 3 * column < columns ? target_gains[0] : 3 * column < 2 * columns ? target_gains[1] : target_gains[2];
    store_target(view, row, column, columns, x * gain);
}
