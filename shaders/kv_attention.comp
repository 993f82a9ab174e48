#version 450
// One head of one query attends to a cache. First each thread scores whole keys, then a team adds up each octet of
// the values. The grid is queries, heads, parts of the values' width: one core alone would wait long for them all.
#include "values.glsl"
#include "kv_cache.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint THREADS = 128;
layout(set = 0, binding = 0) readonly buffer CacheOctets { uvec4 cache_octets[]; };
layout(set = 0, binding = 0) readonly buffer CacheScales { float cache_scales[]; };

// As `CacheShape` limits them.
const uint MAX_HEAD = 128, MAX_SLOT = 1536;
// Loads that are in flight together.
const uint BATCH = 8;
const uint GATHERERS = 16;

shared vec4 query[MAX_HEAD / 4];
shared float scores[MAX_SLOT];
shared float partials[THREADS];
shared vec4 partial_sums[2 * THREADS];

uint own, entry, count, first_key;

uint key_row(uint key) {
    key = min(key, count - 1);
    return min(entries_are_lists ? uint(entries[entry + 1 + key]) : first_key + key, cache_rows - 1);
}

float score(uint head, uint row) {
    vec4 sums = vec4(0);
    float scale = cache_scales[scale_index(head, row)] * inversesqrt(float(8 * octets));
    for (uint first = 0; first < octets; first += BATCH) {
        uvec4 keys[BATCH];
        [[unroll]] for (uint b = 0; b < BATCH; b++) keys[b] = cache_octets[octet_index(head, min(first + b, octets - 1), row)];
        [[unroll]] for (uint b = 0; b < BATCH; b++) {
            sums = fma(query[2 * (first + b)], unpack(keys[b].xy), fma(query[2 * (first + b) + 1], unpack(keys[b].zw), sums));
        }
    }
    return (sums.x + sums.y + sums.z + sums.w) * scale;
}

float largest_of_all(float largest) {
    partials[own] = largest;
    barrier();
    if (own < 32) {
        [[unroll]] for (uint i = 32; i < THREADS; i += 32) largest = max(largest, partials[own + i]);
        partials[own] = largest;
    }
    barrier();
    [[unroll]] for (uint i = 0; i < 32; i++) largest = max(largest, partials[i]);
    barrier();
    return largest;
}

void main() {
    uint row = gl_WorkGroupID.x, head = gl_WorkGroupID.y;
    own = gl_LocalInvocationIndex;
    entry = first_entry + row * entry_stride;
    count = clamp(uint(entries[entry]), 1, MAX_SLOT);
    first_key = uint(entries[entry + 1]);
    if (scored_heads != 0) {
        uint rest = scored_heads;
        for (uint skipped = 0; skipped < gl_WorkGroupID.y; skipped++) rest &= rest - 1;
        head = findLSB(rest);
    }
    uint start = (source.offset + row * source.stride) / 4 + 2 * head * octets;
    if (own < MAX_HEAD / 4) query[own] = own < 2 * octets ? source_vectors[start + own] : vec4(0);
    barrier();

    if (scored_heads != 0) {
        uint first = target.offset + row * target.stride + gl_WorkGroupID.y * score_columns;
        for (uint key = own; key < score_columns; key += THREADS) {
            target_scalars[first + key] = key < count ? score(head, key_row(key)) : 0.0;
        }
        return;
    }
    float largest = -3e38;
    for (uint key = own; key < count; key += THREADS) {
        scores[key] = score(head, key_row(key));
        largest = max(largest, scores[key]);
    }
    largest = largest_of_all(largest);

    uint own_octets = octets / gl_NumWorkGroups.z, first_octet = gl_WorkGroupID.z * own_octets;
    uint team = THREADS / own_octets, octet = own / team;
    vec4 low = vec4(0), high = vec4(0);
    float total = 0.0;
    if (octet < own_octets) for (uint first = own % team; first < count; first += BATCH * team) {
        uvec4 values[BATCH];
        float scales[BATCH];
        [[unroll]] for (uint b = 0; b < BATCH; b++) {
            uint cached = key_row(first + b * team);
            values[b] = cache_octets[octet_index(heads + head, first_octet + octet, cached)];
            scales[b] = cache_scales[scale_index(heads + head, cached)];
        }
        [[unroll]] for (uint b = 0; b < BATCH; b++) {
            uint key = first + b * team;
            float weight = key < count ? exp(scores[key] - largest) : 0.0;
            total += weight;
            low = fma(vec4(weight * scales[b]), unpack(values[b].xy), low);
            high = fma(vec4(weight * scales[b]), unpack(values[b].zw), high);
        }
    }
    partials[own] = total;
    partial_sums[2 * own] = low;
    partial_sums[2 * own + 1] = high;
    barrier();
    // In two rounds, since one thread would take long over a whole team.
    uint vector = own % (2 * own_octets), member = own / (2 * own_octets), gatherers = min(GATHERERS, team / 2);
    vec4 sums = vec4(0);
    total = 0.0;
    if (member < gatherers) for (uint other = member; other < team; other += gatherers) {
        sums += partial_sums[2 * (vector / 2 * team + other) + vector % 2];
        total += partials[other];
    }
    barrier();
    partials[own] = total;
    partial_sums[own] = sums;
    barrier();
    if (member > 0) return;
    for (uint other = 1; other < gatherers; other++) {
        sums += partial_sums[2 * own_octets * other + own];
        total += partials[2 * own_octets * other];
    }
    store_target(target, row, 8 * (head * octets + first_octet) + 4 * own, 8 * heads * octets, sums * (target_gain / total));
}
