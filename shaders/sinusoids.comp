#version 450
// The sine and cosine of one value a row, at each rate. A thread takes two rates.
#include "values.glsl"
#include "table.glsl"
#include "sine.glsl"

layout(local_size_x = 32, local_size_y = 4) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint rows;
    uint columns;
    float target_gain;
};

void main() {
    uint column = 4 * gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    if (column >= columns || row >= rows) return;
    precise vec2 angles = source_scalars[source.offset + row] * vec2(table[column / 2], table[column / 2 + 1]);
    store_target(target, row, column, columns, vec4(sine_and_cosine(angles.x), sine_and_cosine(angles.y)) * target_gain);
}
