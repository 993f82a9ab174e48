// What the matrix products share: their arguments, the weights' layout (see packing.rs) and the epilogue.

layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint rows;
    uint columns;
    uint depth;
    uint element;
    uint panel_size;
    uint activation;
    bool adds_to_target;
    // A grouped convolution runs its groups along z, each this far into the source.
    uint group_stride;
    float source_gain;
    // A gain for each third of the columns, because queries, keys and values are scaled into f16 apart.
    float query_gain;
    float key_gain;
    float value_gain;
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

vec4 unpack_quants(uint word) { return vec4(uvec4(word, word >> 16, word >> 8, word >> 24) & 0xFFu) - 128.0; }

struct Epilogue { vec4 gain; vec4 bias; float target_gain; };

// The float that holds one output's gain. Its bias is a panel's width further on.
uint gain_index(uint column) {
    uint output_index = gl_WorkGroupID.z * columns + column;
    return 4 * (output_index / PANEL * panel_size) + output_index % PANEL;
}

Epilogue load_epilogue(uint column) {
    Epilogue epilogue;
    if (ACCESS == ANY) {
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uint index = gain_index(min(column + i, columns - 1));
            epilogue.gain[i] = weight_floats[index];
            epilogue.bias[i] = weight_floats[index + PANEL];
        }
    } else {
        uint line = gain_index(min(column, columns - 4)) / 4;
        epilogue.gain = uintBitsToFloat(weight_lines[line]);
        epilogue.bias = uintBitsToFloat(weight_lines[line + PANEL / 4]);
    }
    epilogue.target_gain = 3 * column < columns ? query_gain : 3 * column < 2 * columns ? key_gain : value_gain;
    return epilogue;
}

View group_target() { return View(target.offset + gl_WorkGroupID.z * columns, target.stride, target.is_f16); }

// Apart from `finish`, so that several can be fetched at once.
vec4 load_residual(uint row, uint column) {
    return adds_to_target && row < rows && column < columns ? load_target(group_target(), row, column, columns) : vec4(0);
}

void finish(Epilogue epilogue, uint row, uint column, vec4 sums, vec4 residual) {
    vec4 x = activate(sums * (source_gain * epilogue.gain) + epilogue.bias, activation);
    if (row < rows) store_target(group_target(), row, column, columns, fma(x, vec4(epilogue.target_gain), residual));
}
