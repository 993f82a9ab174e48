#version 450
// Attention on cooperative matrices, for f16 inputs and outputs.
//
// No thread knows which elements of a fragment it holds, so a running softmax would send every score through shared
// memory. Instead one pass over the keys finds each query's largest score, and a second needs only elementwise work.
// The loops over a tile stay rolled: unrolling them gains 5% of this op, and takes lavapipe minutes to compile.
#include "fragments.glsl"
#include "values.glsl"
#include "segments.glsl"
#include "attention.glsl"

layout(constant_id = 5) const uint SUBGROUPS = 4;
// Narrower heads are padded with zeros.
layout(constant_id = 6) const uint SPAN = 128;

const uint THREADS = SUBGROUPS * LANES, TILE = SUBGROUPS * M, OCTETS = SPAN / 8, LOADS = TILE * OCTETS / THREADS;
// Beside each row of values lie N ones, so that the same product sums the weights.
const uint PITCH = (OCTETS + N / 8) | 1, WEIGHTS_PITCH = TILE / 8 + 1;
// Weights reach 2¹⁴ rather than 1, which keeps the small ones clear of f16's subnormals.
const float WEIGHT_EXPONENT = 14.0;

layout(set = 1, binding = 1) buffer TargetOctets { uvec4 target_octets[]; };

shared uvec4 tile[TILE * PITCH];
shared uvec4 weights[TILE * WEIGHTS_PITCH];

uvec2 segment;
uvec4 next[LOADS];

// Past the end, keys repeat the last one, which leaves the largest score as it is, and values are zero.
void fetch(uint part, uint first_row) {
    uint start = source.offset + (part * heads + gl_WorkGroupID.y) * head_size;
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        uint item = thread() + i * THREADS, row = first_row + item / OCTETS, octet = item % OCTETS;
        next[i] = uvec4(0);
        if (8 * octet < head_size && (part != VALUES || row < segment.y)) {
            next[i] = source_octets[(start + (segment.x + min(row, segment.y - 1)) * source.stride) / 8 + octet];
        }
    }
}

void stash() {
    barrier();
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        uint item = thread() + i * THREADS;
        tile[item / OCTETS * PITCH + item % OCTETS] = next[i];
    }
}

Left queries[SPAN / K];

Sums score(uint first_key) {
    Sums scores = Sums(0.0);
    [[unroll]] for (uint d = 0; d < SPAN / K; d++) {
        Right keys;
        coopMatLoad(keys, tile, first_key * PITCH + d * (K / 8), PITCH, BY_COLUMNS);
        scores = coopMatMulAdd(queries[d], keys, scores);
    }
    return scores;
}

// Gives every element the largest value of its row.
Sums spread_largest(Sums largest) {
    uint start = gl_SubgroupID * M * WEIGHTS_PITCH;
    coopMatStore(largest, weights, start, WEIGHTS_PITCH, BY_ROWS);
    barrier();
    for (uint row = gl_SubgroupInvocationID; row < M; row += LANES) {
        vec4 top = vec4(-3e38);
        [[unroll]] for (uint v = 0; v < N / 4; v++) top = max(top, uintBitsToFloat(weights[start + row * WEIGHTS_PITCH + v]));
        uvec4 spread = uvec4(floatBitsToUint(max(max(top.x, top.y), max(top.z, top.w))));
        [[unroll]] for (uint v = 0; v < N / 4; v++) weights[start + row * WEIGHTS_PITCH + v] = spread;
    }
    barrier();
    coopMatLoad(largest, weights, start, WEIGHTS_PITCH, BY_ROWS);
    return largest;
}

void main() {
    uint query = first_query + gl_WorkGroupID.x * TILE, own_row = gl_SubgroupID * M;
    segment = segments[gl_WorkGroupID.z];
    if (query >= segment.y) return;

    fetch(QUERIES, query);
    stash();
    fetch(KEYS, 0);
    barrier();
    [[unroll]] for (uint d = 0; d < SPAN / K; d++) coopMatLoad(queries[d], tile, own_row * PITCH + d * (K / 8), PITCH, BY_ROWS);

    Sums largest = Sums(-3e38);
    for (uint key = 0; key < segment.y; key += TILE) {
        stash();
        fetch(KEYS, key + TILE < segment.y ? key + TILE : 0);
        barrier();
        [[dont_unroll]] for (uint first = 0; first < TILE; first += N) {
            Sums scores = score(first);
            [[unroll]] for (int i = 0; i < scores.length(); i++) largest[i] = max(largest[i], scores[i]);
        }
    }
    largest = spread_largest(largest);

    Sums sums[SPAN / N + 1];
    [[unroll]] for (uint d = 0; d <= SPAN / N; d++) sums[d] = Sums(0.0);
    for (uint key = 0; key < segment.y; key += TILE) {
        stash();
        fetch(VALUES, key);
        barrier();
        [[dont_unroll]] for (uint first = 0; first < TILE; first += N) {
            Sums scores = score(first) - largest;
            [[unroll]] for (int i = 0; i < scores.length(); i++) scores[i] = exp2(fma(scores[i], score_gain, WEIGHT_EXPONENT));
            coopMatStore(HalfSums(scores), weights, own_row * WEIGHTS_PITCH + first / 8, WEIGHTS_PITCH, BY_ROWS);
        }
        stash();
        for (uint item = thread(); item < TILE * (N / 8); item += THREADS) {
            tile[item % TILE * PITCH + OCTETS + item / TILE] = uvec4(key + item % TILE < segment.y ? 0x3C003C00u : 0u);
        }
        if (key + TILE < segment.y) fetch(KEYS, key + TILE);
        barrier();
        [[dont_unroll]] for (uint first = 0; first < TILE; first += K) {
            Left own_weights;
            coopMatLoad(own_weights, weights, own_row * WEIGHTS_PITCH + first / 8, WEIGHTS_PITCH, BY_ROWS);
            [[unroll]] for (uint d = 0; d <= SPAN / N; d++) {
                Right values;
                coopMatLoad(values, tile, first * PITCH + d * (N / 8), PITCH, BY_ROWS);
                sums[d] = coopMatMulAdd(own_weights, values, sums[d]);
            }
        }
    }

    barrier();
    Sums gains = Sums(target_gain) / sums[SPAN / N];
    [[unroll]] for (uint d = 0; d < SPAN / N; d++) {
        coopMatStore(HalfSums(sums[d] * gains), tile, own_row * PITCH + d * (N / 8), PITCH, BY_ROWS);
    }
    barrier();
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        uint item = thread() + i * THREADS, row = item / OCTETS, octet = item % OCTETS;
        if (query + row < segment.y && 8 * octet < head_size) {
            uint start = target.offset + (segment.x + query + row) * target.stride + gl_WorkGroupID.y * head_size;
            target_octets[start / 8 + octet] = tile[row * PITCH + octet];
        }
    }
}
