#version 450
// Each column's mean and sample standard deviation over a segment. A thread takes one column of one segment.
#include "values.glsl"
#include "segments.glsl"

layout(local_size_x = 64) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint columns;
};

void main() {
    uvec2 segment = segments[gl_WorkGroupID.y];
    uint column = gl_GlobalInvocationID.x, start = source.offset + segment.x * source.stride + column;
    if (column >= columns) return;
    float sum = 0.0, squares = 0.0;
    for (uint row = 0; row < segment.y; row++) sum += source_scalars[start + row * source.stride];
    float mean = sum / float(segment.y);
    for (uint row = 0; row < segment.y; row++) {
        float deviation = source_scalars[start + row * source.stride] - mean;
        squares += deviation * deviation;
    }
    uint index = target.offset + gl_WorkGroupID.y * target.stride + column;
    target_scalars[index] = mean;
    target_scalars[index + columns] = sqrt(squares / float(max(segment.y - 1, 1)));
}
