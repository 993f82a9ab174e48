#version 450
// Rounds rows for dot_gemm.comp. A target row holds its quants and then its blocks' scales. A thread takes a block.
#include "values.glsl"
#include "blocks.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint rows;
    uint blocks;
};

layout(set = 1, binding = 1) buffer TargetLines { uvec4 target_lines[]; };

// With the middle bytes swapped, as the weights have them.
uint pack_quants(vec4 x) {
    uvec4 bytes = uvec4(ivec4(x)) & 0xFFu;
    return bytes.x | bytes.z << 8 | bytes.y << 16 | bytes.w << 24;
}

void main() {
    uint block = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    if (block >= blocks || row >= rows) return;
    vec4 x[BLOCK_VECTORS];
    uint first = (source.offset + row * source.stride) / 4 + block * BLOCK_VECTORS, start = target.offset + row * target.stride;
    [[unroll]] for (uint v = 0; v < BLOCK_VECTORS; v++) x[v] = source_vectors[first + v];
    target_scalars[start + blocks * BLOCK_VECTORS + block] = round_block(x);
    [[unroll]] for (uint v = 0; v < BLOCK_VECTORS; v += 4) {
        uvec4 line = uvec4(pack_quants(x[v]), pack_quants(x[v + 1]), pack_quants(x[v + 2]), pack_quants(x[v + 3]));
        target_lines[start / 4 + 2 * block + v / 4] = line;
    }
}
