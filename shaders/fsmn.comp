#version 450
// A per-channel filter over time, added to its input. A thread slides over a few rows of four columns.
#include "values.glsl"
#include "table.glsl"
#include "segments.glsl"

layout(local_size_x = 32, local_size_y = 4) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint columns;
    uint taps;
    uint lookback;
    bool adds_to_target;
    float source_gain;
};

layout(constant_id = 1) const uint OWN_ROWS = 4;
// SenseVoice's eleven taps take one pass, in which all the loads overlap.
const uint PASS_TAPS = 11;

uvec2 segment;

// A row before the first wraps round, and so lies past the end too.
vec4 load(uint row) {
    vec4 x = load_source(source, segment.x + min(row, segment.y - 1), 4 * gl_GlobalInvocationID.x, columns);
    return mix(vec4(0), x, bvec4(row < segment.y));
}

void main() {
    segment = segments[gl_WorkGroupID.z];
    uint column = 4 * gl_GlobalInvocationID.x, first = OWN_ROWS * gl_GlobalInvocationID.y;
    if (column >= columns || first >= segment.y) return;

    vec4 sums[OWN_ROWS], residuals[OWN_ROWS];
    [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) {
        residuals[r] = vec4(0);
        if (adds_to_target && first + r < segment.y) residuals[r] = load_target(target, segment.x + first + r, column, columns);
        sums[r] = vec4(0);
    }
    for (uint tap = 0; tap < taps; tap += PASS_TAPS) {
        vec4 window[OWN_ROWS + PASS_TAPS - 1];
        [[unroll]] for (uint r = 0; r < OWN_ROWS + PASS_TAPS - 1; r++) window[r] = load(first + tap + r - lookback);
        [[unroll]] for (uint t = 0; t < PASS_TAPS; t++) {
            vec4 weights = load_table(min(tap + t, taps - 1), column, columns) * float(tap + t < taps) + float(tap + t == lookback);
            [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) sums[r] = fma(weights, window[t + r], sums[r]);
        }
    }
    [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) if (first + r < segment.y) {
        store_target(target, segment.x + first + r, column, columns, sums[r] * source_gain + residuals[r]);
    }
}
