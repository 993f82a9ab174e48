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

const uint THREADS = 128, BATCH = 4, NO_TOKEN = 0xFFFFFFFFu;
const float LOWEST = -3.4e38;

struct TopK {
    float largest;
    // Σ exp(logit − largest), or negative once a logit was not finite.
    float sum;
    float best;
    uint token;
};

shared TopK partials[THREADS];

TopK merge(TopK a, TopK b) {
    float largest = max(a.largest, b.largest);
    float sum = a.sum * exp(max(a.largest - largest, -100.0)) + b.sum * exp(max(b.largest - largest, -100.0));
    bool first = a.best > b.best || (a.best == b.best && a.token < b.token);
    return TopK(largest, min(a.sum, b.sum) < 0.0 ? -1.0 : sum, first ? a.best : b.best, first ? a.token : b.token);
}

bool ranks_after(TopK previous, float logit, uint token) {
    return logit < previous.best || (logit == previous.best && token > previous.token);
}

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

// The best of this thread's tokens that rank after `previous`. Rows are padded to whole vectors.
TopK scan(TopK previous, uint mask) {
    TopK top_k = TopK(LOWEST, 0.0, LOWEST, NO_TOKEN);
    uint start = (source.offset + gl_WorkGroupID.x * source.stride) / 4;
    bool finite = true;
    uint own = gl_WorkGroupID.y * BATCH * THREADS + gl_LocalInvocationIndex;
    for (uint first = own; 4 * first < tokens; first += gl_NumWorkGroups.y * BATCH * THREADS) {
        vec4 batch[BATCH], classes[BATCH];
        [[unroll]] for (uint b = 0; b < BATCH; b++) batch[b] = source_vectors[start + min(first + b * THREADS, (tokens - 1) / 4)];
        if (masked) [[unroll]] for (uint b = 0; b < BATCH; b++) {
            classes[b] = load_table(0, 4 * min(first + b * THREADS, (tokens - 1) / 4), tokens);
        }
        [[unroll]] for (uint b = 0; b < BATCH; b++) {
            uint token = 4 * (first + b * THREADS);
            if (token >= tokens) continue;
            vec4 logits = mix(vec4(LOWEST), batch[b], lessThan(token + uvec4(0, 1, 2, 3), uvec4(tokens)));
            float top = max(max(logits.x, logits.y), max(logits.z, logits.w)), largest = max(top_k.largest, top);
            vec4 terms = exp(max(logits - largest, -100.0));
            top_k.sum = top_k.sum * exp(max(top_k.largest - largest, -100.0)) + terms.x + terms.y + terms.z + terms.w;
            top_k.largest = largest;
            [[unroll]] for (uint i = 0; i < 4; i++) finite = finite && is_finite(logits[i]);
            if (top > top_k.best) [[unroll]] for (uint i = 0; i < 4; i++) {
                bool later = ranks_after(previous, logits[i], token + i);
                if (logits[i] > top_k.best && later && (mask == 0 || (uint(classes[b][i]) & mask) == 0)) {
                    top_k.best = logits[i];
                    top_k.token = token + i;
                }
            }
        }
    }
    if (!finite) top_k.sum = -1.0;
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
