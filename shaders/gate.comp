#version 450
// Squeeze and excitation. A workgroup takes a segment, and a thread one value of each layer.
#include "values.glsl"
#include "table.glsl"
#include "segments.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint inputs;
    uint hidden;
    uint outputs;
};

const uint THREADS = 128;

shared float layers[3][THREADS];

// This thread's output of a layer whose weights start at `first`.
float dense(uint layer, uint first, uint depth, uint width) {
    uint index = first + min(gl_LocalInvocationIndex, width - 1);
    float sum = table[index + depth * width];
    for (uint k = 0; k < depth; k++) sum = fma(layers[layer][k], table[index + k * width], sum);
    return sum;
}

void main() {
    uvec2 segment = segments[gl_WorkGroupID.x];
    uint own = gl_LocalInvocationIndex, start = source.offset + segment.x * source.stride + min(own, inputs - 1);
    float sum = 0.0;
    for (uint row = 0; row < segment.y; row++) sum += source_scalars[start + row * source.stride];
    layers[0][own] = sum / float(segment.y);
    barrier();
    layers[1][own] = relu(vec4(dense(0, 0, inputs, hidden))).x;
    barrier();
    layers[2][own] = 1.0 / (1.0 + exp(-dense(1, (inputs + 1) * hidden, hidden, outputs)));
    barrier();
    for (uint item = own; item < segment.y * outputs; item += THREADS) {
        target_scalars[target.offset + (segment.x + item / outputs) * target.stride + item % outputs] *= layers[2][item % outputs];
    }
}
