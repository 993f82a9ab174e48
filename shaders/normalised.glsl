// Reads a tile's rows of floats, and normalises them into halves.
//
// The ROW_THREADS threads of a row lie side by side in one subgroup, and each takes an octet of each of its CHUNKS.
// Those two are declared before this, and must cover the depth.

const uint NORMALISED_ROWS = THREADS / ROW_THREADS, OWN_ROWS = TILE_ROWS / NORMALISED_ROWS;

float row_sum(float x) {
    [[unroll]] for (uint span = 1; span < ROW_THREADS; span *= 2) x += subgroupShuffleXor(x, span);
    return x;
}

void fetch_normalised(out uvec4 octets[CHUNKS][OWN_ROWS]) {
    vec4 x[OWN_ROWS][2 * CHUNKS], gains[2 * CHUNKS], biases[2 * CHUNKS];
    float shares[2 * CHUNKS];
    uint first_row = gl_WorkGroupID.y * TILE_ROWS + thread() / ROW_THREADS;
    [[unroll]] for (uint v = 0; v < 2 * CHUNKS; v++) {
        uint k = (v / 2 * ROW_THREADS + thread() % ROW_THREADS) * 8, within = min(k, depth - 8);
        [[unroll]] for (uint i = 0; i < OWN_ROWS; i++) {
            x[i][v] = source_vectors[vector_index(source, min(first_row + i * NORMALISED_ROWS, rows - 1), within) + v % 2];
        }
        gains[v] = norm_vectors[within / 4 + v % 2] * norm_gain;
        biases[v] = norm_vectors[(depth + within) / 4 + v % 2] * norm_gain;
        shares[v] = k < depth ? 1.0 / float(depth) : 0.0;
    }
    [[unroll]] for (uint i = 0; i < OWN_ROWS; i++) {
        float mean = 0.0, variance = 0.0;
        [[unroll]] for (uint v = 0; v < 2 * CHUNKS; v++) mean += shares[v] * dot(x[i][v], vec4(1));
        mean = row_sum(mean);
        [[unroll]] for (uint v = 0; v < 2 * CHUNKS; v++) variance += shares[v] * dot(x[i][v] - mean, x[i][v] - mean);
        float inverse = inverse_deviation(row_sum(variance), epsilon);
        [[unroll]] for (uint v = 0; v < 2 * CHUNKS; v++) x[i][v] = fma((x[i][v] - mean) * inverse, gains[v], biases[v]);
        [[unroll]] for (uint c = 0; c < CHUNKS; c++) octets[c][i] = uvec4(pack_halves(x[i][2 * c]), pack_halves(x[i][2 * c + 1]));
    }
}
