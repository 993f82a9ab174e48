#version 450
// Adds a row of weights to each row of the target. A thread takes four columns.
#include "values.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint columns;
    uint element;
    uint panel_size;
    // The rows of the matrix that lie in the part which is bound.
    uint first_id;
    uint ids;
};

#include "panels.glsl"

void main() {
    uint column = 4 * gl_GlobalInvocationID.x, row = gl_WorkGroupID.y;
    uint id = uint(source_scalars[source.offset + row * source.stride]) - first_id;
    if (column >= columns || id >= ids) return;
    uvec4 line = weight_lines[weight_line(element, id, column)];
    vec4 weights = uintBitsToFloat(line);
    if (element == F16) weights = unpack_halves(column % 8 == 0 ? line.xy : line.zw);
    if (element == Q8) weights = unpack_quants(line[column % 16 / 4]) * q8_scale(weight_words[q8_scale_word(id, column)], id);
    float gain = weight_floats[gain_index(id)];
    target_vectors[(target.offset + row * target.stride + column) / 4] += weights * gain;
}
