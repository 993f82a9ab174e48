// Scans a row of `tokens` logits for its best token and its sum, with the table of classes if it is `masked`.

const uint BATCH = 4, NO_TOKEN = 0xFFFFFFFFu;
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
