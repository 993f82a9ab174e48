// A key-value cache: a plane for each head's keys, then one for each head's values, then a scale for each row of
// each plane. A plane holds octets of 16-bit multiples of that scale, row after row, so neighbouring threads read
// neighbouring octets.

layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint rows;
    uint heads;
    uint octets;
    uint cache_rows;
    // Where the side table's entry for the first row starts, and how far apart the entries are.
    uint first_entry;
    uint entry_stride;
    bool entries_are_lists;
    // If any bit is set, the target takes those heads' scores, `score_columns` for each.
    uint scored_heads;
    uint score_columns;
    float target_gain;
};

layout(set = 1, binding = 2) readonly buffer Entries { float entries[]; };

uint octet_index(uint plane, uint octet, uint row) { return (plane * octets + octet) * cache_rows + row; }
uint scale_index(uint plane, uint row) { return (8 * heads * octets + plane) * cache_rows + row; }

const float MAX_QUANT = 32767.0;

// From within ±1. The quants are offset to be unsigned.
uvec2 pack(vec4 x) { return uvec2(packSnorm2x16(x.xy), packSnorm2x16(x.zw)) ^ 0x80008000u; }

// A quant goes into the mantissa of 2²³, because converting integers is slow on many GPUs.
vec4 unpack(uvec2 words) {
    precise vec4 quants = uintBitsToFloat(uvec4(words & 0xFFFFu, words >> 16).xzyw | 0x4B000000u) - 8421376.0;
    return quants;
}
