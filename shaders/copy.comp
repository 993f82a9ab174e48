#version 450
// Converts a matrix to f16, or lays each of its groups of columns out alone between rows of zeros. Groups run along z.
#include "values.glsl"

layout(local_size_x = 32, local_size_y = 4) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint rows;
    uint columns;
    uint rows_before;
    uint padded_rows;
    float target_gain;
};

void main() {
    uint column = 4 * gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y, group = gl_WorkGroupID.z;
    if (column >= columns || row >= padded_rows) return;
    View view = View(source.offset + group * columns, source.stride, source.is_f16);
    // A row before the first wraps round, and so lies past the end too.
    vec4 x = row - rows_before < rows ? load_source(view, row - rows_before, column, columns) : vec4(0);
    store_target(target, group * padded_rows + row, column, columns, x * target_gain);
}
