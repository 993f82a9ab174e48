#version 450
// GEMM on cooperative matrices. Q8 weights become halves on their way into shared memory.
#include "fragments.glsl"
#include "values.glsl"
#include "gemm.glsl"
#include "tile.glsl"

layout(constant_id = 12) const uint ELEMENT = Q8;

const uint THREADS = DOWN * ACROSS * SPLIT_K * LANES;
const uint TILE_ROWS = DOWN * OWN_DOWN * M, TILE_COLUMNS = ACROSS * OWN_ACROSS * N;
// The odd pitch spreads a fragment's rows over the banks.
const uint OCTETS = STEP / 8, PITCH = OCTETS + 1, RIGHT_START = TILE_ROWS * PITCH;
const uint LEFT_LOADS = TILE_ROWS * OCTETS / THREADS, RIGHT_LOADS = TILE_COLUMNS * (STEP / 16) / THREADS;
const uint TILE_VECTORS = TILE_COLUMNS / 4, SUMS_PITCH = TILE_VECTORS + 2, BAND_ROWS = DOWN * M;
const uint PASS_ROWS = THREADS / TILE_VECTORS, PASSES = (BAND_ROWS + PASS_ROWS - 1) / PASS_ROWS;
// Small tiles wait on memory and have registers to spare; large ones are the reverse.
const bool FETCHES_EARLY = OWN_DOWN * OWN_ACROSS <= 2;

shared uvec4 tiles[SHARED_LINES];

uvec4 next_left[LEFT_LOADS];
uvec4 next_right[RIGHT_LOADS][2];

uint output_of(uint item) { return min(gl_WorkGroupID.x * TILE_COLUMNS + item % TILE_COLUMNS, columns - 1); }

void fetch(uint first_k) {
    [[unroll]] for (uint i = 0; i < RIGHT_LOADS; i++) {
        uint item = thread() + i * THREADS;
        // Past the depth the left tile is zero, so any finite weights will do.
        uint k = min(first_k + item / TILE_COLUMNS * 16, (depth - 1) & ~15u);
        uint line = weight_line(ELEMENT, output_of(item), k);
        next_right[i][0] = weight_lines[line];
        if (ELEMENT == Q8) next_right[i][1].x = q8_scale_pair(output_of(item), k);
        else next_right[i][1] = weight_lines[line + PANEL];
    }
    [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) {
        uint item = thread() + i * THREADS, k = first_k + item % OCTETS * 8;
        uint row = min(gl_WorkGroupID.y * TILE_ROWS + item / OCTETS, rows - 1);
        next_left[i] = uvec4(0);
        if (k < depth) next_left[i] = source_octets[(source.offset + row * source.stride) / 8 + k / 8];
    }
}

// A byte in the low bits of the half 1024 adds itself to it; the stored bytes are 128 too large.
uint dequantize_pair(uint word, f16vec2 scale) {
    precise f16vec2 pair = (unpackFloat2x16((word & 0x00FF00FFu) | 0x64006400u) - f16vec2(1152.0)) * scale;
    return packFloat2x16(pair);
}

uvec4 dequantize(uvec2 words, f16vec2 scale) {
    return uvec4(dequantize_pair(words.x, scale), dequantize_pair(words.x >> 8, scale),
                 dequantize_pair(words.y, scale), dequantize_pair(words.y >> 8, scale));
}

void stash() {
    [[unroll]] for (uint i = 0; i < LEFT_LOADS; i++) {
        uint item = thread() + i * THREADS;
        tiles[item / OCTETS * PITCH + item % OCTETS] = next_left[i];
    }
    [[unroll]] for (uint i = 0; i < RIGHT_LOADS; i++) {
        uint item = thread() + i * THREADS;
        uint index = RIGHT_START + item % TILE_COLUMNS * PITCH + item / TILE_COLUMNS * 2;
        if (ELEMENT == Q8) {
            f16vec2 scale = unpackFloat2x16(next_right[i][1].x >> (item % 2 * 16)).xx;
            tiles[index] = dequantize(next_right[i][0].xy, scale);
            tiles[index + 1] = dequantize(next_right[i][0].zw, scale);
        } else {
            tiles[index] = next_right[i][0];
            tiles[index + 1] = next_right[i][1];
        }
    }
}

vec4 residuals[OWN_DOWN][PASSES];

uint band_row(uint pass) { return pass * PASS_ROWS + thread() / TILE_VECTORS; }

// A thread that has no row in this pass is given one past the end.
uint target_row(uint band, uint pass) {
    return band_row(pass) < BAND_ROWS ? gl_WorkGroupID.y * TILE_ROWS + band * BAND_ROWS + band_row(pass) : rows;
}

void fetch_residuals(uint slot, uint band, uint column) {
    [[unroll]] for (uint pass = 0; pass < PASSES; pass++) residuals[slot][pass] = load_residual(target_row(band, pass), column);
}

void main() {
    uint across = gl_SubgroupID % ACROSS;
    uint down = gl_SubgroupID / ACROSS % DOWN;
    uint split = gl_SubgroupID / (ACROSS * DOWN);
    uint column = gl_WorkGroupID.x * TILE_COLUMNS + thread() % TILE_VECTORS * 4;
    Sums sums[OWN_DOWN][OWN_ACROSS];
    [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) sums[d][a] = Sums(0.0);

    fetch(0);
    Epilogue epilogue;
    if (FETCHES_EARLY) {
        epilogue = load_epilogue(column);
        [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) fetch_residuals(d, d, column);
    }
    for (uint first_k = 0; first_k < depth; first_k += STEP) {
        stash();
        barrier();
        if (first_k + STEP < depth) fetch(first_k + STEP);
        [[unroll]] for (uint k = 0; k < STEP / SPLIT_K; k += K) {
            uint octet = split * (OCTETS / SPLIT_K) + k / 8;
            Right right[OWN_ACROSS];
            [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) {
                coopMatLoad(right[a], tiles, RIGHT_START + (across * OWN_ACROSS + a) * N * PITCH + octet, PITCH, BY_COLUMNS);
            }
            [[unroll]] for (uint d = 0; d < OWN_DOWN; d++) {
                Left left;
                coopMatLoad(left, tiles, (d * BAND_ROWS + down * M) * PITCH + octet, PITCH, BY_ROWS);
                [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) sums[d][a] = coopMatMulAdd(left, right[a], sums[d][a]);
            }
        }
        barrier();
    }
    if (!FETCHES_EARLY) epilogue = load_epilogue(column);

    // A fragment's layout is the driver's secret, so the sums pass through shared memory, a band of rows at a time.
    // Unrolled, this loop doubles the time to compile. Registers cannot be indexed, so each band moves to the front.
    [[dont_unroll]] for (uint band = 0; band < OWN_DOWN; band++) {
        if (!FETCHES_EARLY) fetch_residuals(0, band, column);
        if (band > 0) barrier();
        [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) {
            uint start = (split * BAND_ROWS + down * M) * SUMS_PITCH + (across * OWN_ACROSS + a) * (N / 4);
            coopMatStore(sums[0][a], tiles, start, SUMS_PITCH, BY_ROWS);
        }
        barrier();
        [[unroll]] for (uint pass = 0; pass < PASSES; pass++) {
            uint start = band_row(pass) % BAND_ROWS * SUMS_PITCH + thread() % TILE_VECTORS;
            vec4 total = uintBitsToFloat(tiles[start]);
            [[unroll]] for (uint s = 1; s < SPLIT_K; s++) total += uintBitsToFloat(tiles[start + s * BAND_ROWS * SUMS_PITCH]);
            finish(epilogue, target_row(band, pass), column, total, residuals[0][pass]);
        }
        [[unroll]] for (uint d = 1; d < OWN_DOWN; d++) {
            [[unroll]] for (uint a = 0; a < OWN_ACROSS; a++) sums[d - 1][a] = sums[d][a];
            if (FETCHES_EARLY) [[unroll]] for (uint pass = 0; pass < PASSES; pass++) residuals[d - 1][pass] = residuals[d][pass];
        }
    }
}
