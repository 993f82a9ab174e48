#version 450
// A per-channel filter over time, added to its input. A thread slides over a few rows of four columns.
#include "values.glsl"
#include "table.glsl"
#include "segments.glsl"

layout(local_size_x = 32, local_size_y = 4) in;
layout(push_constant) uniform Constants {
    View source;
    View target;
    uint columns;
    uint taps;
    uint lookback;
    uint adds_to_target;
    float source_gain;
};

const uint OWN_ROWS = 4;

uvec2 segment;

// A row before the first wraps round, and so lies past the end too.
vec4 load(uint row) {
    return row < segment.y ? load_source(source, segment.x + row, 4 * gl_GlobalInvocationID.x, columns) : vec4(0);
}

void main() {
    segment = segments[gl_WorkGroupID.z];
    uint column = 4 * gl_GlobalInvocationID.x, first = OWN_ROWS * gl_GlobalInvocationID.y;
    if (column >= columns || first >= segment.y) return;

    vec4 window[2 * OWN_ROWS], sums[OWN_ROWS], residuals[OWN_ROWS];
    [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) {
        residuals[r] = vec4(0);
        if (adds_to_target != 0 && first + r < segment.y) residuals[r] = load_target(target, segment.x + first + r, column, columns);
        window[r] = load(first + r - lookback);
        sums[r] = vec4(0);
    }
    for (uint tap = 0; tap < taps; tap += OWN_ROWS) {
        [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) window[OWN_ROWS + r] = load(first + tap + OWN_ROWS + r - lookback);
        [[unroll]] for (uint t = 0; t < OWN_ROWS; t++) if (tap + t < taps) {
            vec4 weights = load_table(tap + t, column, columns) + float(tap + t == lookback);
            [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) sums[r] = fma(weights, window[t + r], sums[r]);
        }
        [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) window[r] = window[OWN_ROWS + r];
    }
    [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) if (first + r < segment.y) {
        store_target(target, segment.x + first + r, column, columns, sums[r] * source_gain + residuals[r]);
    }
}
