// A small f32 weight: a norm's gains and biases, a filter's taps, and the like.

layout(set = 0, binding = 0) readonly buffer TableScalars { float table[]; };
layout(set = 0, binding = 0) readonly buffer TableVectors { vec4 table_vectors[]; };

// `column` lies within the table.
vec4 load_table(uint row, uint column, uint columns) {
    if (ACCESS != ANY) return table_vectors[(row * columns + column) / 4];
    vec4 x;
    [[unroll]] for (uint i = 0; i < 4; i++) x[i] = table[row * columns + min(column + i, columns - 1)];
    return x;
}
