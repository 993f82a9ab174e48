#version 450
// Portable attention, with a running softmax over tiles of keys. A head wider than SPAN takes several workgroups.
#include "values.glsl"
#include "segments.glsl"
#include "attention.glsl"
#include "repeat.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 1) const uint OWN_VECTORS = 2;

// Threads form 8 teams of 16. A team owns four queries; each member scores four keys and sums its own columns.
const uint THREADS = 128, TEAM = 16, TEAMS = 8, OWN = 4;
const uint TILE_QUERIES = TEAMS * OWN, TILE_KEYS = TEAM * OWN, SPAN_VECTORS = TEAM * OWN_VECTORS, SPAN = 4 * SPAN_VECTORS;
const uint QUADS = 8, PITCH = TILE_QUERIES + TILE_KEYS + 1;
const uint VALUE_ROWS = 32 / OWN_VECTORS, VALUES_START = TILE_QUERIES * TEAM;

// In turn: queries and keys, the teams' partial results, then the softmax's weights beside the values.
shared vec4 tiles[1024];

uvec2 segment;
uint head, team, member;

vec4 load(uint part, uint row, uint column) {
    View view = View(source.offset + (part * heads + head) * head_size, source.stride, source.is_f16);
    return load_source(view, segment.x + min(row, segment.y - 1), column, head_size);
}

void add_products(uint d, inout vec4 scores[OWN]) {
    vec4 keys[OWN];
    [[unroll]] for (uint k = 0; k < OWN; k++) keys[k] = tiles[d * PITCH + TILE_QUERIES + k * TEAM + member];
    [[unroll]] for (uint q = 0; q < OWN; q++) {
        vec4 own_query = tiles[d * PITCH + q * TEAMS + team];
        [[unroll]] for (uint c = 0; c < 4; c++) [[unroll]] for (uint k = 0; k < OWN; k++) {
            scores[q][k] = fma(own_query[c], keys[k][c], scores[q][k]);
        }
    }
}

// scores[q][k] is for query `q * TEAMS + team` and key `k * TEAM + member`.
void score(uint query, uint key, out vec4 scores[OWN]) {
    [[unroll]] for (uint q = 0; q < OWN; q++) scores[q] = vec4(0);
    [[dont_flatten]] if (has_positions) {
        uint side = square_side(segment), start = square_start(side, head) + (query + team) * side + key + member;
        [[unroll]] for (uint q = 0; q < OWN; q++) [[unroll]] for (uint k = 0; k < OWN; k++) {
            scores[q][k] = position_scalars[start + q * TEAMS * side + k * TEAM];
        }
    }
    for (uint first = 0; first < head_size; first += 4 * QUADS) {
        const uint LOADS = (TILE_QUERIES + TILE_KEYS) * QUADS / THREADS;
        uint quad = gl_LocalInvocationIndex % QUADS, row = gl_LocalInvocationIndex / QUADS;
        vec4 loaded[LOADS];
        [[unroll]] for (uint i = 0; i < LOADS; i++) {
            uint band = i * (THREADS / QUADS);
            loaded[i] = band < TILE_QUERIES ? load(QUERIES, query + band + row, first + 4 * quad)
                                            : load(KEYS, key + band - TILE_QUERIES + row, first + 4 * quad);
        }
        barrier();
        [[unroll]] for (uint i = 0; i < LOADS; i++) tiles[quad * PITCH + i * (THREADS / QUADS) + row] = loaded[i];
        barrier();
        REPEAT(d, QUADS, add_products(d, scores));
    }
}

void add_values(uint first, uint m, inout vec4 sums[OWN][OWN_VECTORS]) {
    vec4 weights[OWN];
    [[unroll]] for (uint q = 0; q < OWN; q++) {
        weights[q] = tiles[(first + m) * TILE_QUERIES + (q * TEAMS + team + first + m) % TILE_QUERIES];
    }
    [[unroll]] for (uint k = 0; k < OWN; k++) [[unroll]] for (uint v = 0; v < OWN_VECTORS; v++) {
        vec4 values = tiles[VALUES_START + (m * OWN + k) * SPAN_VECTORS + v * TEAM + member];
        [[unroll]] for (uint q = 0; q < OWN; q++) sums[q][v] = fma(vec4(weights[q][k]), values, sums[q][v]);
    }
}

void publish(vec4 own) {
    barrier();
    tiles[team * TEAM + member] = own;
    barrier();
}

void main() {
    uint spans = (head_size + SPAN - 1) / SPAN, first_column = gl_WorkGroupID.y % spans * SPAN;
    uint query = first_query + gl_WorkGroupID.x * TILE_QUERIES;
    segment = segments[gl_WorkGroupID.z];
    if (query >= segment.y) return;
    head = gl_WorkGroupID.y / spans;
    // Two teams interleave, since neighbours that read the same key share a turn of shared memory.
    team = gl_LocalInvocationIndex / (2 * TEAM) * 2 + gl_LocalInvocationIndex % 2;
    member = gl_LocalInvocationIndex / 2 % TEAM;

    // One component for each of the team's queries.
    vec4 largest = vec4(-3e38), total = vec4(0);
    vec4 sums[OWN][OWN_VECTORS];
    [[unroll]] for (uint q = 0; q < OWN; q++) [[unroll]] for (uint v = 0; v < OWN_VECTORS; v++) sums[q][v] = vec4(0);

    for (uint key = 0; key < segment.y; key += TILE_KEYS) {
        // Keys past the end repeat the last one, which leaves the largest score as it is.
        vec4 scores[OWN];
        score(query, key, scores);
        vec4 top;
        [[unroll]] for (uint q = 0; q < OWN; q++) top[q] = max(max(scores[q].x, scores[q].y), max(scores[q].z, scores[q].w));
        publish(top);
        top = largest;
        [[unroll]] for (uint m = 0; m < TEAM; m++) top = max(top, tiles[team * TEAM + m]);
        vec4 shrink = exp2(max((largest - top) * score_gain, -200.0));
        largest = top;

        barrier();
        bvec4 present = lessThan(key + member + TEAM * uvec4(0, 1, 2, 3), uvec4(segment.y));
        [[unroll]] for (uint q = 0; q < OWN; q++) {
            vec4 weights = mix(vec4(0), exp2((scores[q] - top[q]) * score_gain), present);
            total[q] = total[q] * shrink[q] + weights.x + weights.y + weights.z + weights.w;
            tiles[member * TILE_QUERIES + (q * TEAMS + team + member) % TILE_QUERIES] = weights;
            [[unroll]] for (uint v = 0; v < OWN_VECTORS; v++) sums[q][v] *= shrink[q];
        }

        // Each pass takes the values of a few members' keys.
        for (uint first = 0; first < TEAM; first += VALUE_ROWS / OWN) {
            vec4 loaded[4];
            [[unroll]] for (uint i = 0; i < 4; i++) {
                uint item = gl_LocalInvocationIndex + i * THREADS, slot = item / SPAN_VECTORS;
                loaded[i] = load(VALUES, key + slot % OWN * TEAM + first + slot / OWN, first_column + item % SPAN_VECTORS * 4);
            }
            if (first > 0) barrier();
            [[unroll]] for (uint i = 0; i < 4; i++) tiles[VALUES_START + gl_LocalInvocationIndex + i * THREADS] = loaded[i];
            barrier();
            REPEAT(m, VALUE_ROWS / OWN, add_values(first, m, sums));
        }
    }

    publish(total);
    total = vec4(0);
    [[unroll]] for (uint m = 0; m < TEAM; m++) total += tiles[team * TEAM + m];
    View view = View(target.offset + head * head_size, target.stride, target.is_f16);
    [[unroll]] for (uint q = 0; q < OWN; q++) [[unroll]] for (uint v = 0; v < OWN_VECTORS; v++) {
        uint row = query + q * TEAMS + team, column = first_column + 4 * (v * TEAM + member);
        if (row < segment.y) store_target(view, segment.x + row, column, head_size, sums[q][v] * (target_gain / total[q]));
    }
}
