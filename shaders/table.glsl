// A small f32 weight: a norm's gains and biases, a filter's taps, and the like.

layout(set = 0, binding = 0) readonly buffer TableScalars { float table[]; };
layout(set = 0, binding = 0) readonly buffer TableVectors { vec4 table_vectors[]; };

vec4 load_table(uint row, uint column, uint columns) {
    uint index = row * columns + column;
    if (columns % 4 == 0) return table_vectors[index / 4];
    vec4 x = vec4(0);
    [[unroll]] for (uint i = 0; i < 4; i++) if (column + i < columns) x[i] = table[index + i];
    return x;
}
