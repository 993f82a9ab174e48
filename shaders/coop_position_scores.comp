#version 450
// The scores of relative positions on cooperative matrices. Each subgroup multiplies its queries by all the distances
// that any of them needs, and the results are then read back on the slant.
#include "fragments.glsl"
#include "values.glsl"
#include "table.glsl"
#include "segments.glsl"
#include "position_scores.glsl"
#include "repeat.glsl"

layout(set = 1, binding = 3) readonly buffer KeyOctets { uvec4 key_octets[]; };

// The subgroups that share those distances, where one has too few registers for them all.
layout(constant_id = 5) const uint ACROSS = 1;

const uint THREADS = SQUARE_TILE / M * ACROSS * LANES, OWN_BAND = SQUARE_TILE + 16, OWN_FRAGMENTS = OWN_BAND / N / ACROSS;
const uint STEP = 64, OCTETS = STEP / 8, PITCH = OCTETS + 1, LOAD_ROWS = THREADS / OCTETS, SUMS_PITCH = OWN_BAND / 4 + 1;
const uint QUERY_LOADS = SQUARE_TILE / LOAD_ROWS, BAND_START = SQUARE_TILE * PITCH;

// The queries and the band, with space for what a subgroup reads beyond that; and then the sums.
shared uvec4 tile[(SQUARE_TILE + BAND + 8) * PITCH];

Sums sums[OWN_FRAGMENTS];

void stash(uint first) {
    uint row = thread() / OCTETS, column = first + thread() % OCTETS * 8, line = row * PITCH + thread() % OCTETS;
    uint octet = (head * head_size + min(column, head_size - 8)) / 8;
    vec4 low = table_vectors[2 * octet] * bias_gain, high = table_vectors[2 * octet + 1] * bias_gain;
    uvec4 loaded[QUERY_LOADS];
    [[unroll]] for (uint part = 0; part < 2; part++) {
        [[unroll]] for (uint i = 0; i < QUERY_LOADS; i++) {
            loaded[i] = key_octets[key_row(part * SQUARE_TILE + i * LOAD_ROWS + row) * (heads * head_size / 8) + octet];
        }
        [[unroll]] for (uint i = 0; i < QUERY_LOADS; i++) tile[BAND_START + (part * SQUARE_TILE + i * LOAD_ROWS) * PITCH + line] = loaded[i];
    }
    [[unroll]] for (uint i = 0; i < QUERY_LOADS; i++) {
        loaded[i] = source_octets[(source.offset + (segment.x + min(query + i * LOAD_ROWS + row, segment.y - 1)) * source.stride) / 8 + octet];
    }
    [[unroll]] for (uint i = 0; i < QUERY_LOADS; i++) {
        uvec4 biased = uvec4(pack_halves(unpack_halves(loaded[i].xy) * source_gain + low), pack_halves(unpack_halves(loaded[i].zw) * source_gain + high));
        tile[i * LOAD_ROWS * PITCH + line] = column < head_size ? biased : uvec4(0);
    }
}

void multiply(uint k, uint own_query, uint own_band) {
    Left queries;
    coopMatLoad(queries, tile, own_query * PITCH + k / 8, PITCH, BY_ROWS);
    [[unroll]] for (uint a = 0; a < OWN_FRAGMENTS; a++) {
        Right keys;
        coopMatLoad(keys, tile, BAND_START + (own_band + a * N) * PITCH + k / 8, PITCH, BY_COLUMNS);
        sums[a] = coopMatMulAdd(queries, keys, sums[a]);
    }
}

void main() {
    if (!find_tile()) return;
    uint own_query = gl_SubgroupID / ACROSS * M, own_column = gl_SubgroupID % ACROSS * OWN_FRAGMENTS * N;
    uint own_band = SQUARE_TILE - M - own_query + own_column;
    [[unroll]] for (uint a = 0; a < OWN_FRAGMENTS; a++) sums[a] = Sums(0.0);
    for (uint first = 0; first < head_size; first += STEP) {
        stash(first);
        barrier();
        REPEAT(k, STEP / K, multiply(k * K, own_query, own_band))
        barrier();
    }
    [[unroll]] for (uint a = 0; a < OWN_FRAGMENTS; a++) coopMatStore(sums[a], tile, own_query * SUMS_PITCH + own_column / 4 + a * (N / 4), SUMS_PITCH, BY_ROWS);
    barrier();
    for (uint row = thread() / 8; row < SQUARE_TILE; row += THREADS / 8) {
        uint own_key = thread() % 8 * OWN_KEYS, first = own_key + M - 1 - row % M;
        float scores[OWN_KEYS];
        [[unroll]] for (uint k = 0; k < OWN_KEYS; k++) scores[k] = uintBitsToFloat(tile[row * SUMS_PITCH + (first + k) / 4][(first + k) % 4]);
        store_scores(row, own_key, scores);
    }
}
