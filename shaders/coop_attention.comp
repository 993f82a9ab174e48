#version 450
// Attention on cooperative matrices, for f16 inputs and outputs, in one pass over the keys.
//
// No thread knows which elements of a fragment it holds, so finding a row's largest score takes a trip through shared
// memory. A softmax needs only an offset that keeps its weights within range, though. Each query's offset is set from
// the first keys, and moves only when a later weight would overflow.
#extension GL_KHR_shader_subgroup_vote : require
#include "fragments.glsl"
#include "values.glsl"
#include "segments.glsl"
#include "attention.glsl"

// A workgroup is DOWN teams, each with OWN_DOWN fragments of queries. The subgroups of a team share the keys.
layout(constant_id = 5) const uint DOWN = 4;
layout(constant_id = 6) const uint SPLIT_KEYS = 1;
layout(constant_id = 7) const uint OWN_DOWN = 1;
// Narrower heads are padded with zeros.
layout(constant_id = 8) const uint SPAN = 128;
layout(constant_id = 9) const uint SHARED_LINES = 1408;
// With few registers a thread holds only sums. Queries, offsets and totals stay in shared memory, and no keys are fetched ahead.
layout(constant_id = 10) const uint HOLDS_OPERANDS = 1;
// The columns of the values that a workgroup adds up. Each such part of a head scores the keys anew.
layout(constant_id = 11) const uint VALUE_SPAN = 128;
// Where an element of the sums has the place of that element of a left operand, the weights can stay in registers.
layout(constant_id = 12) const uint KEEPS_WEIGHTS = 0;

const uint SUBGROUPS = DOWN * SPLIT_KEYS, THREADS = SUBGROUPS * LANES, OCTETS = SPAN / 8, PITCH = OCTETS + 1;
const uint OWN_QUERIES = OWN_DOWN * M, TILE_QUERIES = DOWN * OWN_QUERIES, OWN_KEYS = 2 * N, TILE_KEYS = SPLIT_KEYS * OWN_KEYS;
const uint LOAD_ROWS = THREADS / OCTETS, LOADS = TILE_KEYS / LOAD_ROWS, QUERY_LOADS = TILE_QUERIES / LOAD_ROWS;
const uint VALUES_START = TILE_KEYS * PITCH, WEIGHTS_START = 2 * VALUES_START, WEIGHTS_PITCH = N / 4 + 1;
const uint QUERIES_START = (1 - HOLDS_OPERANDS) * (WEIGHTS_START + SUBGROUPS * OWN_QUERIES * WEIGHTS_PITCH);
const uint PARTS = SPAN / VALUE_SPAN, STORED_COLUMNS = VALUE_SPAN < 64 ? VALUE_SPAN : 64;
// Powers of two. A largest weight in this range keeps the small ones clear of f16's subnormals.
const float FIRST_PEAK = 8.0, HIGHEST_PEAK = 15.0;

// In turn: the queries, then keys beside values and the softmax's weights, then the results.
shared uvec4 tile[SHARED_LINES];
// For each query of each subgroup.
shared float row_offsets[SUBGROUPS * OWN_QUERIES], row_changes[SUBGROUPS * OWN_QUERIES], row_totals[SUBGROUPS * OWN_QUERIES];
shared float last_keys_mask[TILE_KEYS];

uvec2 segment;
uvec4 next_keys[LOADS], next_values[LOADS];
Left queries[OWN_DOWN][SPAN / K];
Sums scores[OWN_DOWN][2], offsets[OWN_DOWN], totals[OWN_DOWN], sums[OWN_DOWN][VALUE_SPAN / N];

uint head() { return gl_WorkGroupID.y / PARTS; }
uint first_value_column() { return gl_WorkGroupID.y % PARTS * VALUE_SPAN; }

// Rows past the end repeat the last, which leaves the largest score as it is.
uvec4 load(uint part, uint first_row, uint index) {
    uint stride = source.stride / 8, row = (first_row + thread() / OCTETS) * stride + index * LOAD_ROWS * stride;
    uint start = (source.offset + (part * heads + head()) * head_size) / 8 + segment.x * stride;
    return source_octets[start + min(thread() % OCTETS, head_size / 8 - 1) + min(row, (segment.y - 1) * stride)];
}

void fetch(uint key) {
    [[unroll]] for (uint i = 0; i < LOADS; i++) next_keys[i] = load(KEYS, key, i);
    [[unroll]] for (uint i = 0; i < LOADS; i++) next_values[i] = load(VALUES, key, i);
}

// Even keys make one fragment of scores and odd keys the other, so that two weights pack into one element.
uint key_place(uint key) { return key / OWN_KEYS * OWN_KEYS + key % 2 * N + key % OWN_KEYS / 2; }

uint own_line(uint index) { return thread() / OCTETS * PITCH + thread() % OCTETS + index * LOAD_ROWS * PITCH; }

void stash(uint index, uvec4 keys, uvec4 values) {
    uint line = key_place(thread() / OCTETS) * PITCH + thread() % OCTETS + key_place(index * LOAD_ROWS) * PITCH;
    tile[line] = keys;
    tile[VALUES_START + (KEEPS_WEIGHTS == 1 ? line : own_line(index))] = values;
}

uint weights_start(uint d) { return WEIGHTS_START + (gl_SubgroupID * OWN_DOWN + d) * M * WEIGHTS_PITCH; }
uint own_row(uint d) { return gl_SubgroupID * OWN_QUERIES + d * M + gl_SubgroupInvocationID; }

uvec4 own_row_line(uint d, uint v) { return tile[weights_start(d) + gl_SubgroupInvocationID % M * WEIGHTS_PITCH + v]; }
vec4 own_row_vector(uint d, uint v) { return uintBitsToFloat(own_row_line(d, v)); }

void load_queries(out Left fragment, uint d, uint k) {
    coopMatLoad(fragment, tile, QUERIES_START + (gl_SubgroupID / SPLIT_KEYS * OWN_QUERIES + d * M) * PITCH + k * (K / 8), PITCH, BY_ROWS);
}

void add_scores(uint k, uint own_key) {
    if (HOLDS_OPERANDS == 0) [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) load_queries(queries[d][0], d, k);
    [[unroll]] for (uint odd = 0; odd < 2; odd++) {
        Right keys;
        coopMatLoad(keys, tile, (own_key + odd * N) * PITCH + k * (K / 8), PITCH, BY_COLUMNS);
        [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) scores[d][odd] = coopMatMulAdd(queries[d][k * HOLDS_OPERANDS], keys, scores[d][odd]);
    }
}

// Gives the largest of this thread's scores.
float score(uint query, uint key, uint own_key) {
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) scores[d][0] = scores[d][1] = Sums(0.0);
    if (HOLDS_OPERANDS == 1) [[unroll]] for (uint k = 0; k < SPAN / K; k++) add_scores(k, own_key);
    else [[dont_unroll]] for (uint k = 0; k * K < head_size; k++) add_scores(k, own_key);
    [[dont_flatten]] if (has_positions) {
        uint side = square_side(segment), start = square_start(side, head()) + key + own_key;
        [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) [[unroll]] for (uint odd = 0; odd < 2; odd++) {
            Sums positions;
            coopMatLoad(positions, position_vectors, (start + min(query + d * M, side - M) * side + odd * N) / 4, side / 4, BY_ROWS);
            scores[d][odd] = scores[d][odd] + positions;
        }
        // Without a plain load, the validation layer takes the buffer for one that is written.
        if (false) scores[0][0] = Sums(position_vectors[0].x);
    }
    if (HOLDS_OPERANDS == 0) [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) {
        coopMatLoad(offsets[d], row_offsets, gl_SubgroupID * OWN_QUERIES + d * M, 0, BY_COLUMNS);
    }
    float largest = 0.0;
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) [[unroll]] for (int i = 0; i < offsets[0].length(); i++) {
        [[unroll]] for (uint odd = 0; odd < 2; odd++) scores[d][odd][i] = fma(scores[d][odd][i], score_gain, offsets[d][i]);
        largest = max(largest, max(scores[d][0][i], scores[d][1][i]));
    }
    return largest;
}

// Only some subgroups come here, and lavapipe would make a subgroup's barrier wait for all. The fragments' stores and
// loads already keep a subgroup together.
void move_offsets(uint d, bool is_first) {
    Sums changes;
    [[unroll]] for (int i = 0; i < changes.length(); i++) changes[i] = max(scores[d][0][i], scores[d][1][i]);
    coopMatStore(changes, tile, weights_start(d), WEIGHTS_PITCH, BY_ROWS);
    subgroupMemoryBarrierShared();
    vec4 peaks = vec4(is_first ? -3e38 : FIRST_PEAK);
    [[unroll]] for (uint v = 0; v < N / 4; v++) peaks = max(peaks, own_row_vector(d, v));
    float change = FIRST_PEAK - max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
    if (gl_SubgroupInvocationID < M) {
        row_changes[own_row(d)] = change;
        row_offsets[own_row(d)] += change;
        row_totals[own_row(d)] *= exp2(clamp(change, -200.0, 0.0));
    }
    subgroupMemoryBarrierShared();
    coopMatLoad(changes, row_changes, gl_SubgroupID * OWN_QUERIES + d * M, 0, BY_COLUMNS);
    [[unroll]] for (int i = 0; i < changes.length(); i++) {
        float shrink = exp2(clamp(changes[i], -200.0, 0.0));
        offsets[d][i] += changes[i];
        scores[d][0][i] += changes[i];
        scores[d][1][i] += changes[i];
        totals[d][i] *= shrink;
        [[unroll]] for (uint a = 0; a < VALUE_SPAN / N; a++) sums[d][a][i] *= shrink;
    }
}

// They are stored as f32 elements, because some devices have no f16 accumulators.
void stash_weights() {
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) {
        Sums pairs;
        [[unroll]] for (int i = 0; i < pairs.length(); i++) pairs[i] = uintBitsToFloat(pack_halves(vec2(scores[d][0][i], scores[d][1][i])));
        coopMatStore(pairs, tile, weights_start(d), WEIGHTS_PITCH, BY_ROWS);
    }
    subgroupBarrier();
    if (HOLDS_OPERANDS == 0 && gl_SubgroupInvocationID < M) [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) {
        vec4 total = vec4(0);
        [[unroll]] for (uint v = 0; v < N / 4; v++) total += unpack_halves(own_row_line(d, v).xy) + unpack_halves(own_row_line(d, v).zw);
        row_totals[own_row(d)] += total.x + total.y + total.z + total.w;
    }
}

void load_weights(out Left weights, uint d, uint key) {
    if (KEEPS_WEIGHTS == 0) coopMatLoad(weights, tile, weights_start(d) + key / 8, WEIGHTS_PITCH, BY_ROWS);
    else [[unroll]] for (int i = 0; i < weights.length(); i += 2) {
        f16vec2 pair = unpackFloat2x16(pack_halves(vec2(scores[d][key / N][i], scores[d][key / N][i + 1])));
        weights[i] = pair.x;
        weights[i + 1] = pair.y;
    }
}

// Turns the scores into weights.
void add_values(uint own_key) {
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) [[unroll]] for (int i = 0; i < totals[0].length(); i++) {
        [[unroll]] for (uint odd = 0; odd < 2; odd++) scores[d][odd][i] = exp2(scores[d][odd][i]);
        totals[d][i] += scores[d][0][i] + scores[d][1][i];
    }
    if (KEEPS_WEIGHTS == 0) stash_weights();
    [[unroll]] for (uint key = 0; key < OWN_KEYS; key += K) {
        Left weights[OWN_DOWN];
        [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) load_weights(weights[d], d, key);
        [[unroll]] for (uint a = 0; a < VALUE_SPAN / N; a++) {
            Right values;
            coopMatLoad(values, tile, VALUES_START + (own_key + key) * PITCH + first_value_column() / 8 + a * (N / 8), PITCH, BY_ROWS);
            [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) sums[d][a] = coopMatMulAdd(weights[d], values, sums[d][a]);
        }
    }
}

void add_up_totals() {
    subgroupBarrier();
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) coopMatStore(totals[d], tile, weights_start(d), WEIGHTS_PITCH, BY_ROWS);
    subgroupBarrier();
    if (gl_SubgroupInvocationID < M) [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) {
        vec4 total = vec4(0);
        [[unroll]] for (uint v = 0; v < N / 4; v++) total += own_row_vector(d, v);
        row_totals[own_row(d)] = total.x + total.y + total.z + total.w;
    }
}

// Joins a team's sums for some columns of a fragment of queries, which the tile holds.
void store(uint query, uint d, uint first_column) {
    const uint VECTORS = STORED_COLUMNS / 4, SUMS_PITCH = VECTORS + 2, TEAM = SPLIT_KEYS * LANES, ROW_THREADS = 8;
    uint first = gl_SubgroupID / SPLIT_KEYS * SPLIT_KEYS, member = gl_SubgroupID % SPLIT_KEYS * LANES + gl_SubgroupInvocationID;
    barrier();
    [[unroll]] for (uint a = 0; a < 4 * VECTORS / N; a++) {
        coopMatStore(sums[d][first_column / N + a], tile, gl_SubgroupID * M * SUMS_PITCH + a * (N / 4), SUMS_PITCH, BY_ROWS);
    }
    barrier();
    View view = View(target.offset + head() * head_size, target.stride, true);
    [[unroll]] for (uint pass = 0; pass < M; pass += TEAM / ROW_THREADS) {
        uint row = pass + member / ROW_THREADS, place = first * OWN_QUERIES + d * M + row;
        float shares[SPLIT_KEYS], lowest = 3e38, total = 0.0;
        [[unroll]] for (uint s = 0; s < SPLIT_KEYS; s++) lowest = min(lowest, row_offsets[place + s * OWN_QUERIES]);
        [[unroll]] for (uint s = 0; s < SPLIT_KEYS; s++) {
            shares[s] = SPLIT_KEYS == 1 ? 1.0 : exp2(max(lowest - row_offsets[place + s * OWN_QUERIES], -200.0));
            total += shares[s] * row_totals[place + s * OWN_QUERIES];
        }
        [[unroll]] for (uint i = 0; i < VECTORS; i += ROW_THREADS) {
            uint vector = i + member % ROW_THREADS;
            vec4 x = vec4(0);
            [[unroll]] for (uint s = 0; s < SPLIT_KEYS; s++) x += shares[s] * uintBitsToFloat(tile[((first + s) * M + row) * SUMS_PITCH + vector]);
            uint columns = query + row < segment.y ? head_size : 0;
            store_target(view, segment.x + query + row, first_value_column() + first_column + 4 * vector, columns, x * (target_gain / total));
        }
    }
}

void main() {
    uint query = first_query + gl_WorkGroupID.x * TILE_QUERIES, own_query = gl_SubgroupID / SPLIT_KEYS * OWN_QUERIES;
    uint own_key = gl_SubgroupID % SPLIT_KEYS * OWN_KEYS;
    segment = segments[gl_WorkGroupID.z];
    if (query >= segment.y) return;

    uvec4 loaded[QUERY_LOADS];
    [[unroll]] for (uint i = 0; i < QUERY_LOADS; i++) loaded[i] = load(QUERIES, query, i);
    if (HOLDS_OPERANDS == 1) fetch(0);
    [[unroll]] for (uint i = 0; i < QUERY_LOADS; i++) {
        tile[QUERIES_START + own_line(i)] = thread() % OCTETS * 8 < head_size ? loaded[i] : uvec4(0);
    }
    if (thread() < TILE_KEYS) last_keys_mask[key_place(thread())] = thread() <= (segment.y - 1) % TILE_KEYS ? 0.0 : -1e30;
    barrier();
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) {
        if (HOLDS_OPERANDS == 1) [[unroll]] for (uint k = 0; k < SPAN / K; k++) load_queries(queries[d][k], d, k);
        [[unroll]] for (uint a = 0; a < VALUE_SPAN / N; a++) sums[d][a] = Sums(0.0);
        totals[d] = offsets[d] = Sums(0.0);
        if (gl_SubgroupInvocationID < M) row_offsets[own_row(d)] = row_totals[own_row(d)] = 0.0;
    }

    for (uint key = 0; key < segment.y; key += TILE_KEYS) {
        barrier();
        if (HOLDS_OPERANDS == 1) [[unroll]] for (uint i = 0; i < LOADS; i++) stash(i, next_keys[i], next_values[i]);
        else [[dont_unroll]] for (uint i = 0; i < LOADS; i++) stash(i, load(KEYS, key, i), load(VALUES, key, i));
        bool is_last = key + TILE_KEYS >= segment.y;
        if (HOLDS_OPERANDS == 1 && !is_last) fetch(key + TILE_KEYS);
        barrier();
        float largest = score(query + own_query, key, own_key);
        [[dont_flatten]] if (subgroupAny(key == 0 || largest > HIGHEST_PEAK)) {
            [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) move_offsets(d, key == 0);
        }
        [[dont_flatten]] if (is_last) [[unroll]] for (uint odd = 0; odd < 2; odd++) {
            Sums mask;
            coopMatLoad(mask, last_keys_mask, own_key + odd * N, 0, BY_ROWS);
            [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) scores[d][odd] = scores[d][odd] + mask;
        }
        add_values(own_key);
    }

    if (HOLDS_OPERANDS == 1) add_up_totals();
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) [[unroll]] for (uint column = 0; column < VALUE_SPAN; column += STORED_COLUMNS) {
        store(query + own_query + d * M, d, column);
    }
}
