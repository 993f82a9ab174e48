#version 450
// Two convolutions of 3 × 3 and stride 2: one that makes channels of a source that has one, and then a depthwise one.
// A thread takes four channels of one result, and works out the nine values between the two for itself.
#include "values.glsl"
#include "table.glsl"
#include "depthwise.glsl"

layout(set = 2, binding = 0) readonly buffer StemVectors { vec4 stem_vectors[]; };

const uint TAPS = 3, SPAN = 7;

void main() {
    Run run = runs[gl_WorkGroupID.z];
    uint column = 4 * gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    if (column >= target_bins * channels || row >= run.rows) return;
    uint channel = column % channels, when = run.first + row, bin = column / channels;

    vec4 stem[TAPS * TAPS + 1];
    [[unroll]] for (uint tap = 0; tap <= TAPS * TAPS; tap++) stem[tap] = stem_vectors[(tap * channels + channel) / 4];
    vec4 sum = load_table(TAPS * TAPS, channel, channels);
    // A bin or a row before the first wraps round, and so lies past the end too.
    [[dont_unroll]] for (uint down = 0; down < TAPS; down++) if (2 * when + down - 1 < (run.source_rows + 1) / 2) {
        vec4 between[TAPS] = {stem[TAPS * TAPS], stem[TAPS * TAPS], stem[TAPS * TAPS]};
        [[unroll]] for (uint t = 0; t < TAPS; t++) {
            uint source_row = 4 * when + 2 * down + t - 3;
            bool is_within = source_row < run.source_rows;
            uint start = source.offset + (run.source_row + (is_within ? source_row : 4 * when)) * source.stride;
            float x[SPAN];
            [[unroll]] for (uint f = 0; f < SPAN; f++) {
                x[f] = source_scalars[start + min(4 * bin + f - 3, source_bins - 1)];
                x[f] = is_within && 4 * bin + f - 3 < source_bins ? x[f] : 0.0;
            }
            [[unroll]] for (uint across = 0; across < TAPS; across++) [[unroll]] for (uint f = 0; f < TAPS; f++) {
                between[across] = fma(stem[t * TAPS + f], vec4(x[2 * across + f]), between[across]);
            }
        }
        [[unroll]] for (uint across = 0; across < TAPS; across++) if (2 * bin + across - 1 < (source_bins + 1) / 2) {
            sum = fma(load_table(down * TAPS + across, channel, channels), relu(between[across]), sum);
        }
    }
    store_target(target, run.target_row + row, column, target_bins * channels, activate(sum, activation) * target_gain);
}
