#version 450
// A convolution over time of each gated channel by itself. A thread slides over a few rows of four channels.
#include "values.glsl"
#include "table.glsl"
#include "depthwise.glsl"

layout(constant_id = 1) const uint OWN_ROWS = 4;
// A conformer's nine taps take one pass, in which all the loads overlap.
const uint PASS_TAPS = 9;

Run run;

// A row before the first wraps round, and so lies past the end too. Only those that this dispatch needs are bound.
vec4 gated(uint when, uint column) {
    uint centre = run.first + OWN_ROWS * gl_GlobalInvocationID.y;
    bool is_within = when < min(run.source_rows, run.first + run.rows + time_taps / 2);
    uint row = run.source_row + (is_within ? when : centre);
    vec4 x = load_source(source, row, column, 2 * channels), gates = load_source(source, row, channels + column, 2 * channels);
    return mix(vec4(0), x * source_gain * sigmoid(gates * source_gain), bvec4(is_within));
}

void main() {
    run = runs[gl_WorkGroupID.z];
    uint column = 4 * gl_GlobalInvocationID.x, first = OWN_ROWS * gl_GlobalInvocationID.y;
    if (column >= channels || first >= run.rows) return;

    vec4 sums[OWN_ROWS];
    [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) sums[r] = load_table(time_taps, column, channels);
    for (uint tap = 0; tap < time_taps; tap += PASS_TAPS) {
        vec4 window[OWN_ROWS + PASS_TAPS - 1];
        [[unroll]] for (uint r = 0; r < OWN_ROWS + PASS_TAPS - 1; r++) window[r] = gated(run.first + first + tap + r - time_taps / 2, column);
        [[unroll]] for (uint t = 0; t < PASS_TAPS; t++) {
            vec4 weights = load_table(min(tap + t, time_taps - 1), column, channels) * float(tap + t < time_taps);
            [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) sums[r] = fma(weights, window[t + r], sums[r]);
        }
    }
    [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) if (first + r < run.rows) {
        store_target(target, run.target_row + first + r, column, channels, activate(sums[r], activation) * target_gain);
    }
}
