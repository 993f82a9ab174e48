#version 450
// Scales and shifts a matrix's first columns, and fills the rest of the target with zeros.
#include "values.glsl"
#include "table.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint rows;
    uint source_columns;
    uint columns;
    uint activation;
};

void main() {
    uint column = 4 * gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    if (column >= columns || row >= rows) return;
    vec4 x = vec4(0);
    if (column < source_columns) {
        x = load_source(source, row, column, source_columns);
        x = activate(fma(x, load_table(0, column, source_columns), load_table(1, column, source_columns)), activation);
    }
    store_target(target, row, column, columns, x);
}
