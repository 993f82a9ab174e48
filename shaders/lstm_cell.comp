#version 450
// One step of an LSTM layer, from its gates' sums. A thread takes four units.
#include "values.glsl"
#include "lstm.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint hidden;
    uint outputs_column;
    uint cells_column;
    uint switch_column;
};

void main() {
    uint unit = 4 * gl_GlobalInvocationID.x, row = gl_WorkGroupID.y;
    if (unit >= hidden) return;
    vec4 gates[4], cells = load_target(target, row, cells_column + unit, target.stride);
    [[unroll]] for (uint gate = 0; gate < 4; gate++) gates[gate] = load_source(source, row, gate * hidden + unit, 4 * hidden);
    if (target_scalars[target.offset + row * target.stride + switch_column] == 0.0) return;
    vec4 outputs = lstm_step(gates, cells);
    store_target(target, row, cells_column + unit, target.stride, cells);
    store_target(target, row, outputs_column + unit, target.stride, outputs);
}
