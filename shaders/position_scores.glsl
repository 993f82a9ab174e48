// What the kernels share that score each query against the key of each distance. The grid is tiles of keys, tiles of
// queries for each head, and segments. A tile's scores need one band of the distances.
#include "position_squares.glsl"

layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint heads;
    uint head_size;
    uint first_query;
    // The row of the distance 0.
    uint middle;
    // Among each twice this many keys, the even ones come first. Zero leaves them in order.
    uint fragment_keys;
    float source_gain;
    float bias_gain;
    float target_gain;
    float absent_score;
};

const uint BAND = 2 * SQUARE_TILE, OWN_KEYS = 8;

uvec2 segment;
uint head, query, key;

// False if the tile lies past its segment.
bool find_tile() {
    segment = segments[gl_WorkGroupID.z];
    head = gl_WorkGroupID.y % heads;
    query = first_query + gl_WorkGroupID.y / heads * SQUARE_TILE;
    key = gl_WorkGroupID.x * SQUARE_TILE;
    return max(query, key) < segment.y;
}

// Within a tile, query q and key k meet at the band's row k - q + SQUARE_TILE - 1.
uint key_row(uint band_row) {
    int distance = int(key + band_row) - int(query + SQUARE_TILE - 1);
    return middle + uint(clamp(distance, 1 - int(segment.y), int(segment.y) - 1));
}

void store_scores(uint own_query, uint own_key, float x[OWN_KEYS]) {
    uint side = square_side(segment), first = key + own_key, run = 2 * max(fragment_keys, 1);
    [[unroll]] for (uint k = 0; k < OWN_KEYS; k++) x[k] = first + k < segment.y ? x[k] * target_gain : absent_score;
    uvec2 places = fragment_keys == 0 ? first + uvec2(0, 4) : first / run * run + first % run / 2 + uvec2(0, fragment_keys);
    uint start = square_start(side, head) + (query + own_query) * side;
    target_vectors[(start + places.x) / 4] = fragment_keys == 0 ? vec4(x[0], x[1], x[2], x[3]) : vec4(x[0], x[2], x[4], x[6]);
    target_vectors[(start + places.y) / 4] = fragment_keys == 0 ? vec4(x[4], x[5], x[6], x[7]) : vec4(x[1], x[3], x[5], x[7]);
}
