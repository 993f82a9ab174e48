// What attention weights between the tiers. The grid is blocks of queries, heads, segments.

layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint heads;
    uint head_size;
    uint first_query;
    // Takes a product of stored queries and keys to a power of two.
    float score_gain;
    float target_gain;
};

const uint QUERIES = 0, KEYS = 1, VALUES = 2;
