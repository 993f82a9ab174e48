#version 450
// Expands a matmul's weights. A workgroup takes a group of outputs, and as much of the depth.
#include "fragments.glsl"
#include "values.glsl"
#include "gemm.glsl"
#include "dequantize.glsl"
#include "expanded.glsl"

layout(set = 1, binding = 1) writeonly buffer TargetLines { uvec4 target_lines[]; };

const uint SUBGROUPS = 4, PITCH = GROUP / 8 + 1;

shared uvec4 tile[GROUP * PITCH];

void main() {
    uint first_output = gl_WorkGroupID.x * GROUP, first_k = gl_WorkGroupID.y * GROUP;
    // Runs of 16 weights. Past the columns, any finite ones will do.
    [[unroll]] for (uint i = 0; i < GROUP * GROUP / 16; i += SUBGROUPS * LANES) {
        uint own = (i + thread()) % GROUP, run = (i + thread()) / GROUP, place = own * PITCH + 2 * run;
        uint output_index = min(first_output + own, columns - 1), k = min(first_k + 16 * run, (depth - 1) / 16 * 16);
        uint line = weight_line(element, output_index, k);
        uvec4 first = weight_lines[line];
        if (first_k + 16 * run >= depth) {
            tile[place] = tile[place + 1] = uvec4(0);
        } else if (element == Q8) {
            f16vec2 scale = unpackFloat2x16(weight_words[q8_scale_word(output_index, k)] >> (output_index % 2 * 16)).xx;
            tile[place] = dequantize(first.xy, scale);
            tile[place + 1] = dequantize(first.zw, scale);
        } else {
            tile[place] = first;
            tile[place + 1] = weight_lines[line + PANEL];
        }
    }
    barrier();
    [[unroll]] for (uint i = 0; i < GROUP / N * (GROUP / K); i += SUBGROUPS) {
        uint own = (i + gl_SubgroupID) % (GROUP / N) * N, k = (i + gl_SubgroupID) / (GROUP / N) * K;
        Right right;
        coopMatLoad(right, tile, own * PITCH + k / 8, PITCH, BY_COLUMNS);
        uvec4 line;
        [[unroll]] for (uint word = 0; word < 4; word++) line[word] = packFloat2x16(f16vec2(right[2 * word], right[2 * word + 1]));
        target_lines[expanded_line(first_output + own, first_k + k)] = line;
    }
}
