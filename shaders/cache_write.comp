#version 450
// Puts keys and values into a cache. A thread takes an octet of one head's keys or values. The grid is rows, planes.
#include "values.glsl"
#include "kv_cache.glsl"

const uint ROWS = 8, MAX_OCTETS = 16;

layout(local_size_x = ROWS, local_size_y = MAX_OCTETS) in;
layout(set = 0, binding = 0) writeonly buffer CacheOctets { uvec4 cache_octets[]; };
layout(set = 0, binding = 0) writeonly buffer CacheScales { float cache_scales[]; };

shared uint peaks[MAX_OCTETS][ROWS];

void main() {
    uint row = min(gl_GlobalInvocationID.x, rows - 1), plane = gl_WorkGroupID.y, octet = gl_LocalInvocationID.y;
    uint start = (source.offset + row * source.stride) / 4 + 2 * (plane * octets + min(octet, octets - 1));
    uint place = min(uint(entries[first_entry + row]), cache_rows - 1);
    vec4 low = source_vectors[start], high = source_vectors[start + 1];
    // As integers, magnitudes order with NaN on top.
    uvec4 own = max(floatBitsToUint(low) & 0x7FFFFFFFu, floatBitsToUint(high) & 0x7FFFFFFFu);
    peaks[octet][gl_LocalInvocationID.x] = max(max(own.x, own.y), max(own.z, own.w));
    barrier();
    if (gl_GlobalInvocationID.x >= rows || octet >= octets) return;
    uint bits = floatBitsToUint(1e-20);
    [[unroll]] for (uint other = 0; other < MAX_OCTETS; other++) bits = max(bits, peaks[other][gl_LocalInvocationID.x]);
    float peak = uintBitsToFloat(bits);
    if (octet == 0) cache_scales[scale_index(plane, place)] = is_finite(peak) ? peak / MAX_QUANT : NOT_A_NUMBER;
    cache_octets[octet_index(plane, octet, place)] = uvec4(pack(low / peak), pack(high / peak));
}
