// What attention shares between the tiers. The grid is blocks of queries, heads, segments.

layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint heads;
    uint head_size;
    uint first_query;
    // Takes a product of stored queries and keys to a power of two.
    float score_gain;
    float target_gain;
    // Whether the scores start from those of relative positions.
    bool has_positions;
};

#include "position_squares.glsl"

layout(set = 1, binding = 3) readonly buffer PositionScalars { float position_scalars[]; };
layout(set = 1, binding = 3) readonly buffer PositionVectors { vec4 position_vectors[]; };

const uint QUERIES = 0, KEYS = 1, VALUES = 2;
