#version 450
// Puts keys and values into a cache. A thread takes one head's keys or values of one row.
#include "values.glsl"
#include "kv_cache.glsl"

layout(local_size_x = 32, local_size_y = 2) in;
layout(set = 0, binding = 0) writeonly buffer CacheOctets { uvec4 cache_octets[]; };
layout(set = 0, binding = 0) writeonly buffer CacheScales { float cache_scales[]; };

// Loads that are in flight together.
const uint BATCH = 16;

void main() {
    uint row = gl_GlobalInvocationID.x, plane = gl_GlobalInvocationID.y;
    if (row >= rows) return;
    uint start = (source.offset + row * source.stride) / 4 + 2 * plane * octets;
    uint place = min(uint(entries[first_entry + row]), cache_rows - 1);
    // As integers, magnitudes order with NaN on top.
    uvec4 peaks = uvec4(floatBitsToUint(1e-20));
    for (uint first = 0; first < 2 * octets; first += BATCH) [[unroll]] for (uint b = 0; b < BATCH; b++) {
        peaks = max(peaks, floatBitsToUint(source_vectors[start + min(first + b, 2 * octets - 1)]) & 0x7FFFFFFFu);
    }
    float peak = uintBitsToFloat(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)));
    cache_scales[scale_index(plane, place)] = is_finite(peak) ? peak / LARGEST_QUANT : NOT_A_NUMBER;
    for (uint first = 0; first < 2 * octets; first += BATCH) {
        vec4 batch[BATCH];
        [[unroll]] for (uint b = 0; b < BATCH; b++) batch[b] = source_vectors[start + min(first + b, 2 * octets - 1)] / peak;
        [[unroll]] for (uint b = 0; b < BATCH; b += 2) if (first + b < 2 * octets) {
            cache_octets[octet_index(plane, (first + b) / 2, place)] = uvec4(pack(batch[b]), pack(batch[b + 1]));
        }
    }
}
