#version 450
// Normalises each column over a segment in place. A segment can be larger than a binding, so this
// takes three phases: each block of rows is measured, the measures are merged, and each block is rewritten.
#include "values.glsl"
#include "table.glsl"

layout(local_size_x = 64) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint rows;
    uint columns;
    uint phase;
    uint first_block;
    uint activation;
    float epsilon;
};

const uint MEASURE = 0, MERGE = 1, APPLY = 2;
const uint BLOCK_ROWS = 128;

// A row of means and inverse deviations, then for each block a row of means and sums of squared deviations.
layout(set = 1, binding = 2) buffer Measures { vec2 measures[]; };

uint block_rows(uint block) { return min(BLOCK_ROWS, rows - block * BLOCK_ROWS); }

void main() {
    uint column = gl_GlobalInvocationID.x, block = gl_WorkGroupID.y;
    if (column >= columns) return;
    uint start = target.offset + block * BLOCK_ROWS * target.stride + column, count = block_rows(block);
    float sum = 0.0, squares = 0.0;
    if (phase == MEASURE) {
        for (uint row = 0; row < count; row++) sum += target_scalars[start + row * target.stride];
        float mean = sum / float(count);
        for (uint row = 0; row < count; row++) {
            float deviation = target_scalars[start + row * target.stride] - mean;
            squares += deviation * deviation;
        }
        measures[(1 + first_block + block) * columns + column] = vec2(mean, squares);
    } else if (phase == MERGE) {
        uint blocks = (rows + BLOCK_ROWS - 1) / BLOCK_ROWS;
        for (uint b = 0; b < blocks; b++) sum += measures[(1 + b) * columns + column].x * float(block_rows(b));
        float mean = sum / float(rows);
        for (uint b = 0; b < blocks; b++) {
            vec2 measure = measures[(1 + b) * columns + column];
            squares += measure.y + (measure.x - mean) * (measure.x - mean) * float(block_rows(b));
        }
        measures[column] = vec2(mean, inverse_deviation(squares / float(rows), epsilon));
    } else {
        float mean = measures[column].x, gain = measures[column].y * table[column], bias = table[columns + column];
        for (uint row = 0; row < count; row++) {
            uint index = start + row * target.stride;
            target_scalars[index] = activate(vec4((target_scalars[index] - mean) * gain + bias), activation).x;
        }
    }
}
