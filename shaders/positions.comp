#version 450
// Scales rows and adds their positions: sines and cosines, or rows of a learned table.
#include "values.glsl"
#include "table.glsl"
#include "segments.glsl"

layout(local_size_x = 32, local_size_y = 4) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint half_columns;
    bool is_learned;
    float scale;
};

// Vulkan promises only 2⁻¹¹ for its own sin and cos, and nothing beyond ±π.
vec2 sine_and_cosine(float angle) {
    float quarters = roundEven(angle * 0.63661977);
    // π/2 in three parts, the first two short enough to multiply exactly.
    precise float x = ((angle - quarters * 1.5703125) - quarters * 4.8375129699707031e-4) - quarters * 7.5497899548919e-8;
    float square = x * x;
    float sine = x + x * square * (-1.0 / 6.0 + square * (1.0 / 120.0 + square * (-1.0 / 5040.0 + square / 362880.0)));
    float cosine = 1.0 + square * (-0.5 + square * (1.0 / 24.0 + square * (-1.0 / 720.0 + square / 40320.0)));
    int quadrant = int(quarters);
    vec2 waves = (quadrant & 1) == 0 ? vec2(sine, cosine) : vec2(cosine, -sine);
    return (quadrant & 2) == 0 ? waves : -waves;
}

void main() {
    uvec2 segment = segments[gl_WorkGroupID.z];
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    if (column >= half_columns || row >= segment.y) return;
    precise float angle = float(row + 1) * table[column];
    uint learned = 2 * row * half_columns + column;
    vec2 waves = is_learned ? vec2(table[learned], table[learned + half_columns]) : sine_and_cosine(angle);
    uint from = source.offset + (segment.x + row) * source.stride + column;
    uint to = target.offset + (segment.x + row) * target.stride + column;
    target_scalars[to] = source_scalars[from] * scale + waves.x;
    target_scalars[to + half_columns] = source_scalars[from + half_columns] * scale + waves.y;
}
