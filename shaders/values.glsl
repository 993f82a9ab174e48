// Reading and writing matrices in the arena, four columns at a time.
#extension GL_EXT_control_flow_attributes : require

// Offsets and strides count elements. VECTORS and HALVES promise that both are multiples of four.
const uint SCALARS = 0, VECTORS = 1, HALVES = 2;
struct View { uint offset; uint stride; uint form; };

layout(set = 1, binding = 0) readonly buffer SourceScalars { float source_scalars[]; };
layout(set = 1, binding = 0) readonly buffer SourceVectors { vec4 source_vectors[]; };
layout(set = 1, binding = 0) readonly buffer SourceHalves { uvec2 source_halves[]; };
layout(set = 1, binding = 1) buffer TargetScalars { float target_scalars[]; };
layout(set = 1, binding = 1) buffer TargetVectors { vec4 target_vectors[]; };
layout(set = 1, binding = 1) buffer TargetHalves { uvec2 target_halves[]; };

const uint NO_ACTIVATION = 0, RELU = 1, GELU = 2;

// Made and tested by their bits, because compilers may assume that floats are finite.
#define NOT_A_NUMBER uintBitsToFloat(0x7FC00000u)
bool is_finite(float x) { return (floatBitsToUint(x) & 0x7F800000u) != 0x7F800000u; }

// Zero from `columns` on.
vec4 load_floats(View view, uint row, uint column, uint columns) {
    uint index = view.offset + row * view.stride + column;
    vec4 x = vec4(0);
    if (view.form == VECTORS && column + 4 <= columns) {
        x = source_vectors[index / 4];
    } else {
        [[unroll]] for (uint i = 0; i < 4; i++) if (column + i < columns) x[i] = source_scalars[index + i];
    }
    return x;
}

vec4 load_source(View view, uint row, uint column, uint columns) {
    if (view.form != HALVES) return load_floats(view, row, column, columns);
    if (column >= columns) return vec4(0);
    uvec2 words = source_halves[(view.offset + row * view.stride + column) / 4];
    return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
}

// A target that is read back is never narrow.
vec4 load_target(View view, uint row, uint column, uint columns) {
    uint index = view.offset + row * view.stride + column;
    vec4 x = vec4(0);
    if (view.form == VECTORS && column + 4 <= columns) {
        x = target_vectors[index / 4];
    } else {
        [[unroll]] for (uint i = 0; i < 4; i++) if (column + i < columns) x[i] = target_scalars[index + i];
    }
    return x;
}

void store_target(View view, uint row, uint column, uint columns, vec4 x) {
    uint index = view.offset + row * view.stride + column;
    if (view.form == SCALARS || column + 4 > columns) {
        [[unroll]] for (uint i = 0; i < 4; i++) if (column + i < columns) target_scalars[index + i] = x[i];
    } else if (view.form == VECTORS) {
        target_vectors[index / 4] = x;
    } else {
        target_halves[index / 4] = uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw));
    }
}

// The error function is Abramowitz and Stegun's 7.1.26, within 1.5e-7.
vec4 gelu(vec4 x) {
    vec4 z = abs(x) * 0.70710678;
    vec4 t = 1.0 / (1.0 + 0.3275911 * z);
    vec4 series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    vec4 tail = 0.5 * series * exp(-z * z);
    return x * mix(1.0 - tail, tail, lessThan(x, vec4(0)));
}

vec4 activate(vec4 x, uint activation) {
    if (activation == RELU) return mix(x, vec4(0), lessThan(x, vec4(0)));
    return activation == GELU ? gelu(x) : x;
}

// An overflowed variance must spoil the result, not turn it into zeros.
float inverse_deviation(float variance, float epsilon) {
    return is_finite(variance) ? inversesqrt(variance + epsilon) : NOT_A_NUMBER;
}
