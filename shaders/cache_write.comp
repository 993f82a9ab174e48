#version 450
// Puts keys and values into a cache. A thread takes one head's keys or values of one row.
#include "values.glsl"
#include "kv_cache.glsl"

layout(local_size_x = 32, local_size_y = 2) in;
layout(set = 0, binding = 0) writeonly buffer CacheOctets { uvec4 cache_octets[]; };
layout(set = 0, binding = 0) writeonly buffer CacheScales { float cache_scales[]; };

void main() {
    uint row = gl_GlobalInvocationID.x, plane = gl_GlobalInvocationID.y;
    if (row >= rows) return;
    uint start = (source.offset + row * source.stride) / 4 + 2 * plane * octets;
    uint place = min(uint(entries[first_entry + row]), cache_rows - 1);
    // As integers, magnitudes order with NaN on top.
    uvec4 peaks = uvec4(floatBitsToUint(1e-20));
    for (uint i = 0; i < 2 * octets; i++) peaks = max(peaks, floatBitsToUint(source_vectors[start + i]) & 0x7FFFFFFFu);
    float peak = uintBitsToFloat(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)));
    cache_scales[scale_index(plane, place)] = is_finite(peak) ? peak : NOT_A_NUMBER;
    for (uint octet = 0; octet < octets; octet++) {
        vec4 low = source_vectors[start + 2 * octet] / peak, high = source_vectors[start + 2 * octet + 1] / peak;
        cache_octets[octet_index(plane, octet, place)] =
            uvec4(packSnorm2x16(low.xy), packSnorm2x16(low.zw), packSnorm2x16(high.xy), packSnorm2x16(high.zw));
    }
}
