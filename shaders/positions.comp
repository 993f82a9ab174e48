#version 450
// Scales rows and adds their positions: sines and cosines, or rows of a learned table.
#include "values.glsl"
#include "table.glsl"
#include "segments.glsl"
#include "sine.glsl"

layout(local_size_x = 32, local_size_y = 4) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint half_columns;
    bool is_learned;
    float scale;
};

float source_at(uint index) {
    return source.is_f16 ? unpackHalf2x16(source_halves[index / 4][index % 4 / 2])[index % 2] : source_scalars[index];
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
    target_scalars[to] = source_at(from) * scale + waves.x;
    target_scalars[to + half_columns] = source_at(from + half_columns) * scale + waves.y;
}
