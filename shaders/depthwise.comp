#version 450
// A convolution of each channel by itself. A thread slides over a few rows of four channels.
#include "values.glsl"
#include "table.glsl"
#include "depthwise.glsl"

// The loads of a pass overlap.
const uint OWN_ROWS = 4, PASS_ROWS = 6;

void main() {
    Run run = runs[gl_WorkGroupID.z];
    uint column = 4 * gl_GlobalInvocationID.x, first = OWN_ROWS * gl_GlobalInvocationID.y;
    if (column >= target_bins * channels || first >= run.rows) return;
    uint channel = column % channels, own_rows = min(OWN_ROWS, run.rows - first), span = (own_rows - 1) * time_stride + time_taps;
    uint columns = source_bins * channels, centre = (run.first + first) * time_stride;

    vec4 sums[OWN_ROWS];
    [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) sums[r] = load_table(time_taps * frequency_taps, channel, channels);
    for (uint across = 0; across < frequency_taps; across++) {
        // A bin or a row before the first wraps round, and so lies past the end too.
        uint bin = column / channels * frequency_stride + across - frequency_taps / 2;
        if (bin < source_bins) for (uint pass = 0; pass < span; pass += PASS_ROWS) {
            vec4 x[PASS_ROWS];
            bool is_within[PASS_ROWS];
            [[unroll]] for (uint i = 0; i < PASS_ROWS; i++) {
                uint when = centre + pass + i - time_taps / 2;
                is_within[i] = when < run.source_rows && pass + i < span;
                uint row = run.source_row + (is_within[i] ? when : centre);
                x[i] = load_source(source, row, bin * channels + channel, columns);
            }
            [[unroll]] for (uint i = 0; i < PASS_ROWS; i++) [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) {
                uint tap = pass + i - r * time_stride;
                if (is_within[i] && tap < time_taps) {
                    sums[r] = fma(load_table(tap * frequency_taps + across, channel, channels), x[i], sums[r]);
                }
            }
        }
    }
    [[unroll]] for (uint r = 0; r < OWN_ROWS; r++) if (r < own_rows) {
        store_target(target, run.target_row + first + r, column, target_bins * channels, activate(sums[r], activation) * target_gain);
    }
}
