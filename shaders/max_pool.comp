#version 450
// The largest value of each column over each few rows. A thread takes four columns of one output row.
#include "values.glsl"
#include "segments.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint columns;
    uint size;
    bool of_magnitudes;
};

void main() {
    // The table has each segment of the source, and then the same one of the target.
    uvec2 from = segments[2 * gl_WorkGroupID.y], to = segments[2 * gl_WorkGroupID.y + 1];
    uint row = 4 * gl_GlobalInvocationID.x / columns, column = 4 * gl_GlobalInvocationID.x % columns;
    if (row >= to.y) return;
    vec4 largest;
    for (uint i = 0; i < size; i++) {
        vec4 x = load_source(source, from.x + row * size + i, column, columns);
        if (of_magnitudes) x = abs(x);
        largest = i == 0 ? x : max(largest, x);
    }
    store_target(target, to.x + row, column, columns, largest);
}
