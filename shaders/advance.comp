#version 450
// One choice of a transducer, as graph/transducer.rs describes it. A workgroup takes a sequence.
#include "values.glsl"
#include "table.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint THREADS = 128;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint tokens;
    uint durations;
    uint blank;
    uint max_symbols;
    uint hidden;
    uint encoder_width;
    uint row_column;
    uint cursor_column;
    uint log_column;
};

layout(set = 1, binding = 2) readonly buffer Encoded { vec4 encoded[]; };
layout(set = 2, binding = 0) readonly buffer Embedding { vec4 embedding[]; };

const bool masked = true;
#include "logits.glsl"

const uint FAN_IN = 8, MAX_DURATIONS = 32;

shared float duration_logits[MAX_DURATIONS];

void main() {
    uint own = gl_LocalInvocationIndex, state = (target.offset + gl_WorkGroupID.x * target.stride) / 4;
    vec4 cursor = target_vectors[state + cursor_column / 4], more = target_vectors[state + cursor_column / 4 + 1];
    float row = cursor.x, rows_left = cursor.y, symbols = cursor.z;
    bool chooses = more.x > 0.0 && rows_left > 0.0;
    uint mask = uint(more.y);

    if (own < durations) {
        float logit = source_scalars[source.offset + gl_WorkGroupID.x * source.stride + tokens + own];
        duration_logits[own] = (uint(table[tokens + own]) & mask) == 0 || !is_finite(logit) ? logit : LOWEST;
    }
    partials[own] = scan(TopK(0.0, 0.0, -LOWEST, 0), mask);
    // The cursor is read by all before it is written.
    groupMemoryBarrier();
    barrier();
    [[unroll]] for (uint count = THREADS; count > 1; count = max(count / FAN_IN, 1)) {
        uint left = max(count / FAN_IN, 1);
        if (own < left) {
            TopK parts[FAN_IN];
            [[unroll]] for (uint i = 0; i < FAN_IN; i++) parts[i] = i < count ? partials[own + i * left] : TopK(LOWEST, 0.0, LOWEST, NO_TOKEN);
            [[unroll]] for (uint span = FAN_IN / 2; span > 0; span /= 2) [[unroll]] for (uint i = 0; i < span; i++) parts[i] = merge(parts[i], parts[i + span]);
            partials[own] = parts[0];
        }
        barrier();
    }
    TopK found = partials[0];
    bool is_sound = found.sum >= 0.0;
    uint best = 0;
    for (uint d = 0; d < durations; d++) {
        is_sound = is_sound && is_finite(duration_logits[d]);
        if (duration_logits[d] > duration_logits[best]) best = d;
    }

    uint token = chooses && is_sound ? found.token : blank;
    float duration = 0.0, log_probability = 0.0;
    if (chooses) {
        bool must_move = token == blank || uint(symbols) + 1 >= max_symbols;
        duration = is_sound ? float(max(best, uint(must_move))) : rows_left;
        log_probability = is_sound ? found.best - found.largest - log(found.sum) : NOT_A_NUMBER;
    }
    if (own == 0) {
        float written = token != blank && duration == 0.0 ? symbols + 1.0 : 0.0;
        target_vectors[state + cursor_column / 4] = vec4(row + duration, max(rows_left - duration, 0.0), written, float(token != blank));
        target_vectors[state + cursor_column / 4 + 1] = vec4(1.0, more.yzw);
        target_vectors[state + log_column / 4] = vec4(float(token), log_probability, row, duration);
    }
    if (rows_left <= duration) return;
    for (uint v = own; v < (hidden + encoder_width) / 4; v += THREADS) {
        if (v < hidden / 4) target_vectors[state + v] = embedding[token * (hidden / 4) + v];
        else target_vectors[state + (row_column - hidden) / 4 + v] = encoded[uint(row + duration) * (encoder_width / 4) + v - hidden / 4];
    }
}
