#version 450
// Reduces a row of logits to its best tokens and their log-probabilities. The grid is rows, parts of a row.
// Too few rows to fill a device are divided. Each part then leaves a `TopK` for each rank, and a second dispatch joins them.
#include "values.glsl"
#include "table.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint tokens;
    uint candidates;
    bool masked;
    uint first_mask;
    // How many parts the source holds results of, or zero if it holds logits.
    uint parts;
};

layout(set = 1, binding = 2) readonly buffer Forbidden { float forbidden[]; };

const uint THREADS = 128;
#include "logits.glsl"

// The best of one part's results that rank after `previous`.
TopK scan_part(TopK previous) {
    TopK top_k = TopK(LOWEST, 0.0, LOWEST, NO_TOKEN);
    uint start = (source.offset + gl_WorkGroupID.x * source.stride) / 4 + gl_LocalInvocationIndex * candidates;
    if (gl_LocalInvocationIndex < parts) for (uint rank = candidates; rank-- > 0;) {
        vec4 found = source_vectors[start + rank];
        top_k = TopK(found.x, found.y, top_k.best, top_k.token);
        if (found.w >= 0.0 && ranks_after(previous, found.z, uint(found.w))) top_k = TopK(found.x, found.y, found.z, uint(found.w));
    }
    return top_k;
}

void main() {
    uint own = gl_LocalInvocationIndex, mask = masked ? uint(forbidden[first_mask + gl_WorkGroupID.x]) : 0;
    TopK found = TopK(0.0, 0.0, -LOWEST, 0);
    for (uint rank = 0; rank < candidates; rank++) {
        partials[own] = parts > 0 ? scan_part(found) : scan(found, mask);
        barrier();
        for (uint span = THREADS / 2; span > 0; span /= 2) {
            if (own < span) partials[own] = merge(partials[own], partials[own + span]);
            barrier();
        }
        found = partials[0];
        barrier();
        uint start = target.offset + gl_WorkGroupID.x * target.stride, index = start + 2 * rank;
        bool none = found.token == NO_TOKEN;
        if (own == 0 && gl_NumWorkGroups.y > 1) {
            vec4 result = vec4(found.largest, found.sum, found.best, none ? -1.0 : float(found.token));
            target_vectors[start / 4 + gl_WorkGroupID.y * candidates + rank] = result;
        } else if (own == 0) {
            float log_probability = none ? uintBitsToFloat(0xFF800000u) : found.best - found.largest - log(found.sum);
            target_scalars[index] = none ? 0.0 : float(found.token);
            target_scalars[index + 1] = found.sum < 0.0 ? NOT_A_NUMBER : log_probability;
        }
    }
}
