#version 450
// A whole LSTM layer. A workgroup takes one segment in one direction, and keeps its outputs in shared memory.
#include "values.glsl"
#include "segments.glsl"
#include "table.glsl"
#include "lstm.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint THREADS = 128;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint hidden;
};

// A team has a thread for each four of the gates' sums. The teams divide the previous outputs among them.
const uint TEAM = 128, TEAMS = THREADS / TEAM;

shared vec4 outputs[TEAM / 4], sums[THREADS];

void main() {
    uvec2 segment = segments[gl_WorkGroupID.x];
    uint direction = gl_WorkGroupID.y, thread = gl_LocalInvocationIndex, quads = hidden / 4;
    uint weights = direction * hidden * hidden + min(thread % TEAM, hidden - 1), unit = 4 * min(thread, quads - 1);
    vec4 cells = vec4(0), gates[4];
    if (thread < quads) outputs[thread] = vec4(0);
    for (uint done = 0; done < segment.y; done++) {
        uint row = segment.x + (direction == 0 ? done : segment.y - 1 - done);
        if (thread < quads) [[unroll]] for (uint gate = 0; gate < 4; gate++) {
            gates[gate] = load_source(source, row, (4 * direction + gate) * hidden + unit, 8 * hidden);
        }
        barrier();
        vec4 sum = vec4(0);
        for (uint quad = 2 * (thread / TEAM); quad < quads; quad += 2 * TEAMS) {
            [[unroll]] for (uint i = 0; i < 8; i++) {
                sum += outputs[quad + i / 4][i % 4] * table_vectors[weights + (4 * quad + i) * hidden];
            }
        }
        sums[thread] = sum;
        barrier();
        if (thread < quads) {
            [[unroll]] for (uint part = 0; part < 4 * TEAMS; part++) {
                gates[part % 4] += sums[part / 4 * TEAM + part % 4 * quads + thread];
            }
            outputs[thread] = lstm_step(gates, cells);
            store_target(target, row, direction * hidden + unit, 2 * hidden, outputs[thread]);
        }
    }
}
