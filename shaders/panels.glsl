// The layout of a matrix of weights (see packing.rs). `panel_size` is declared before this.

layout(set = 0, binding = 0) readonly buffer WeightFloats { float weight_floats[]; };
layout(set = 0, binding = 0) readonly buffer WeightWords { uint weight_words[]; };
layout(set = 0, binding = 0) readonly buffer WeightLines { uvec4 weight_lines[]; };

const uint F32 = 0, F16 = 1, Q8 = 2;
// Sizes count lines of 16 bytes.
const uint PANEL = 32, BLOCK = 32, HEADER_SIZE = 16, Q8_QUANTS_SIZE = 64, Q8_BLOCK_SIZE = 68;

// The float that holds one output's gain. Its bias is a panel's width further on.
uint gain_index(uint output_index) { return 4 * (output_index / PANEL * panel_size) + output_index % PANEL; }

// The line that holds one output's weight at depth k.
uint weight_line(uint kind, uint output_index, uint k) {
    uint first = output_index / PANEL * panel_size + HEADER_SIZE + output_index % PANEL;
    if (kind == Q8) return first + k / BLOCK * Q8_BLOCK_SIZE + k % BLOCK / 16 * PANEL;
    return first + (kind == F16 ? k / 8 : k / 4) * PANEL;
}

// The word that holds two outputs' block scales: an even output's is the low half.
uint q8_scale_word(uint output_index, uint k) {
    uint line = output_index / PANEL * panel_size + HEADER_SIZE + k / BLOCK * Q8_BLOCK_SIZE + Q8_QUANTS_SIZE;
    return 4 * line + output_index % PANEL / 2;
}

float q8_scale(uint word, uint output_index) { return unpackHalf2x16(word >> (output_index % 2 * 16)).x; }

// A quant goes into the mantissa of 2²³, because converting integers is slow on many GPUs. Each is stored 128 too large.
vec4 unpack_quants(uint word) {
    precise vec4 quants = uintBitsToFloat(uvec4(word, word >> 16, word >> 8, word >> 24) & 0xFFu | 0x4B000000u) - 8388736.0;
    return quants;
}
