// Reading and writing matrices in the arena, four columns at a time.
#extension GL_EXT_control_flow_attributes : require

// Offsets and strides count elements. Those of an f16 matrix are multiples of four.
struct View { uint offset; uint stride; bool is_f16; };

// ANY takes all matrices. The others promise whole, aligned vectors in both, and a source of floats or of halves.
// They need no branch round a load, so that loads overlap, and their code is a fraction of the size.
const uint ANY = 0, FLOATS = 1, HALVES = 2;
layout(constant_id = 31) const uint ACCESS = ANY;

layout(set = 1, binding = 0) readonly buffer SourceScalars { float source_scalars[]; };
layout(set = 1, binding = 0) readonly buffer SourceVectors { vec4 source_vectors[]; };
layout(set = 1, binding = 0) readonly buffer SourceHalves { uvec2 source_halves[]; };
layout(set = 1, binding = 1) buffer TargetScalars { float target_scalars[]; };
layout(set = 1, binding = 1) buffer TargetVectors { vec4 target_vectors[]; };
layout(set = 1, binding = 1) buffer TargetHalves { uvec2 target_halves[]; };

const uint NO_ACTIVATION = 0, RELU = 1, GELU = 2, SILU = 3, LEAKY_RELU = 4;

// Made and tested by their bits, because compilers may assume that floats are finite.
#define NOT_A_NUMBER uintBitsToFloat(0x7FC00000u)
bool is_finite(float x) { return (floatBitsToUint(x) & 0x7F800000u) != 0x7F800000u; }

// A driver may pack halves by cutting towards zero, as RADV does, which would shrink every value. Where that may be
// so, they are rounded to eleven bits beforehand, by Veltkamp's splitting.
layout(constant_id = 30) const uint ROUNDS_BEFORE_PACKING = 1;

uint pack_halves(vec2 x) {
    precise vec2 scaled = x * 8193.0, rounded = scaled - (scaled - x);
    return packHalf2x16(ROUNDS_BEFORE_PACKING == 1 ? rounded : x);
}

uvec2 pack_halves(vec4 x) { return uvec2(pack_halves(x.xy), pack_halves(x.zw)); }
vec4 unpack_halves(uvec2 words) { return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)); }

// In an aligned matrix. Put so, a further row costs one instruction.
uint vector_index(View view, uint row, uint column) { return row * (view.stride / 4) + (view.offset + column) / 4; }

// Zero from `columns` on.
vec4 load_source(View view, uint row, uint column, uint columns) {
    vec4 x = vec4(0);
    if (ACCESS == ANY && !view.is_f16) {
        uint start = view.offset + row * view.stride;
        [[unroll]] for (uint i = 0; i < 4; i++) x[i] = source_scalars[start + min(column + i, columns - 1)];
        return mix(vec4(0), x, lessThan(column + uvec4(0, 1, 2, 3), uvec4(columns)));
    }
    uint index = vector_index(view, row, min(column, columns - 4));
    if (ACCESS == FLOATS) x = source_vectors[index];
    else x = unpack_halves(source_halves[index]);
    return mix(vec4(0), x, bvec4(column < columns));
}

// `column` lies within the matrix. A target that is read back is never f16.
vec4 load_target(View view, uint row, uint column, uint columns) {
    if (ACCESS != ANY) return target_vectors[vector_index(view, row, column)];
    uint start = view.offset + row * view.stride;
    vec4 x;
    [[unroll]] for (uint i = 0; i < 4; i++) x[i] = target_scalars[start + min(column + i, columns - 1)];
    return x;
}

void store_target(View view, uint row, uint column, uint columns, vec4 x) {
    if (column >= columns) return;
    if (view.is_f16) {
        target_halves[vector_index(view, row, column)] = pack_halves(x);
    } else if (ACCESS != ANY) {
        target_vectors[vector_index(view, row, column)] = x;
    } else {
        uint index = view.offset + row * view.stride + column;
        [[unroll]] for (uint i = 0; i < 4; i++) if (column + i < columns) target_scalars[index + i] = x[i];
    }
}

// The normal distribution's tail is a power of two, whose exponent is fitted so that the result is within 6e-7.
vec4 gelu(vec4 x) {
    vec4 z = abs(x);
    vec4 tail = exp2(-1.0 + z * (-1.1510471 + z * (-0.45945977 + z * (-0.052281499 + z * (0.0072531792 - z * 0.0004957465)))));
    return 0.5 * x + z * (0.5 - tail);
}

// Max may swallow a NaN, and NVIDIA's compiler turns a comparison into it.
vec4 relu(vec4 x) { return 0.5 * x + 0.5 * abs(x); }
vec4 leaky_relu(vec4 x) { return mix(x, 0.01 * x, lessThan(x, vec4(0))); }

// The power is kept finite, but not by min, which may swallow a NaN.
vec4 sigmoid(vec4 x) { return 1.0 / (1.0 + exp(mix(-x, vec4(80), lessThan(x, vec4(-80))))); }

vec4 activate(vec4 x, uint activation) {
    [[dont_flatten]] if (activation == GELU) return gelu(x);
    [[dont_flatten]] if (activation == SILU) return x * sigmoid(x);
    [[dont_flatten]] if (activation == LEAKY_RELU) return leaky_relu(x);
    return activation == RELU ? relu(x) : x;
}

// An overflowed variance must spoil the result, not turn it into zeros.
float inverse_deviation(float variance, float epsilon) {
    return is_finite(variance) ? inversesqrt(variance + epsilon) : NOT_A_NUMBER;
}
