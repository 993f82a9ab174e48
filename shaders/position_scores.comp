#version 450
// The portable scores of relative positions. A thread owns 4 queries by 8 keys, and so 11 distances.
#include "values.glsl"
#include "table.glsl"
#include "segments.glsl"
#include "position_scores.glsl"

layout(local_size_x = 128) in;
layout(set = 1, binding = 3) readonly buffer Keys { vec4 keys[]; };

const uint THREADS = 128, OWN_QUERIES = 4, ACROSS = SQUARE_TILE / OWN_KEYS, QUADS = 4;
const uint LOAD_ROWS = THREADS / QUADS, QUERY_LOADS = SQUARE_TILE / LOAD_ROWS;
const uint LOADS = QUERY_LOADS + BAND / LOAD_ROWS, PITCH = SQUARE_TILE + BAND + 2;

// For each vector of the depth: the queries, and then the band.
shared vec4 tiles[QUADS * PITCH];

vec4 next[LOADS];

// Neighbouring threads read rows that lie four or eight apart.
uint query_place(uint row) { return row % 4 * (SQUARE_TILE / 4) + row / 4; }
uint band_place(uint row) { return SQUARE_TILE + row % 4 * (BAND / 4) + row / 4; }

void fetch(uint first) {
    uint row = gl_LocalInvocationIndex / QUADS, column = first + gl_LocalInvocationIndex % QUADS * 4;
    uint within = head * head_size + min(column, head_size - 4);
    View view = View(source.offset + head * head_size, source.stride, source.is_f16);
    vec4 bias = column < head_size ? table_vectors[within / 4] * bias_gain : vec4(0);
    [[unroll]] for (uint i = 0; i < QUERY_LOADS; i++) {
        next[i] = load_source(view, segment.x + min(query + i * LOAD_ROWS + row, segment.y - 1), column, head_size) * source_gain + bias;
    }
    [[unroll]] for (uint i = QUERY_LOADS; i < LOADS; i++) {
        next[i] = keys[(key_row((i - QUERY_LOADS) * LOAD_ROWS + row) * heads * head_size + within) / 4];
    }
}

void main() {
    if (!find_tile()) return;
    uint own_query = gl_LocalInvocationIndex / ACROSS * OWN_QUERIES, own_key = gl_LocalInvocationIndex % ACROSS * OWN_KEYS;

    float sums[OWN_QUERIES][OWN_KEYS];
    [[unroll]] for (uint q = 0; q < OWN_QUERIES; q++) [[unroll]] for (uint k = 0; k < OWN_KEYS; k++) sums[q][k] = 0.0;
    fetch(0);
    for (uint first = 0; first < head_size; first += 4 * QUADS) {
        uint row = gl_LocalInvocationIndex / QUADS, start = gl_LocalInvocationIndex % QUADS * PITCH;
        [[unroll]] for (uint i = 0; i < LOADS; i++) {
            tiles[start + (i < QUERY_LOADS ? query_place(i * LOAD_ROWS + row) : band_place((i - QUERY_LOADS) * LOAD_ROWS + row))] = next[i];
        }
        barrier();
        if (first + 4 * QUADS < head_size) fetch(first + 4 * QUADS);
        [[dont_unroll]] for (uint quad = 0; quad < QUADS; quad++) {
            vec4 queries[OWN_QUERIES];
            [[unroll]] for (uint q = 0; q < OWN_QUERIES; q++) queries[q] = tiles[quad * PITCH + query_place(q) + own_query / 4];
            [[unroll]] for (uint d = 0; d < OWN_QUERIES + OWN_KEYS - 1; d++) {
                vec4 x = tiles[quad * PITCH + band_place(d) + (SQUARE_TILE - OWN_QUERIES + own_key - own_query) / 4];
                [[unroll]] for (uint q = 0; q < OWN_QUERIES; q++) {
                    uint k = d + q - (OWN_QUERIES - 1);
                    if (k < OWN_KEYS) [[unroll]] for (uint c = 0; c < 4; c++) sums[q][k] = fma(queries[q][c], x[c], sums[q][k]);
                }
            }
        }
        barrier();
    }
    [[unroll]] for (uint q = 0; q < OWN_QUERIES; q++) store_scores(own_query + q, own_key, sums[q]);
}
