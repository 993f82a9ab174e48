#version 450
// Normalises rows, with a team of threads to each.
#include "values.glsl"
#include "table.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint rows;
    uint columns;
    uint activation;
    float epsilon;
    float target_gain;
};

layout(constant_id = 1) const uint TEAM = 32;
const uint TEAMS = 128 / TEAM, STRIDE = 4 * TEAM;
// Vectors that a thread keeps in registers. The rest of a wider row is read again for each pass.
const uint HELD = 4;

shared float partials[2][TEAMS * TEAM];
shared float subtotals[2][TEAMS * TEAM];

float team_mean(uint pass, vec4 sums) {
    uint own = gl_LocalInvocationIndex, first = own / TEAM * TEAM;
    partials[pass][own] = sums.x + sums.y + sums.z + sums.w;
    barrier();
    vec4 totals = vec4(0);
    if (TEAM <= 32) {
        [[unroll]] for (uint m = 0; m < TEAM; m++) totals[m % 4] += partials[pass][first + m];
    } else {
        // Two rounds make for less code, which is what a lone row waits for.
        [[unroll]] for (uint m = 0; m < TEAM / 8; m++) totals[m % 4] += partials[pass][first + own % 8 * (TEAM / 8) + m];
        subtotals[pass][own] = totals.x + totals.y + totals.z + totals.w;
        barrier();
        totals = vec4(0);
        [[unroll]] for (uint m = 0; m < 8; m++) totals[m % 4] += subtotals[pass][first + m];
    }
    return (totals.x + totals.y + totals.z + totals.w) / float(columns);
}

vec4 squared_deviation(vec4 x, float mean, uint column) {
    return mix(vec4(0), (x - mean) * (x - mean), lessThan(column + uvec4(0, 1, 2, 3), uvec4(columns)));
}

void put(uint row, uint column, vec4 standard, vec4 gain, vec4 bias) {
    store_target(target, row, column, columns, activate(standard * gain + bias, activation) * target_gain);
}

void main() {
    uint own_row = gl_WorkGroupID.x * TEAMS + gl_LocalInvocationIndex / TEAM, row = min(own_row, rows - 1);
    uint first = gl_LocalInvocationIndex % TEAM * 4, rest = first + HELD * STRIDE;
    vec4 held[HELD], gains[HELD], biases[HELD];
    [[unroll]] for (uint i = 0; i < HELD; i++) held[i] = load_source(source, row, first + i * STRIDE, columns);
    [[unroll]] for (uint i = 0; i < HELD; i++) {
        uint column = min(first + i * STRIDE, (columns - 1) & ~3u);
        gains[i] = load_table(0, column, columns);
        biases[i] = load_table(1, column, columns);
    }

    vec4 sums = vec4(0);
    [[unroll]] for (uint i = 0; i < HELD; i++) sums += held[i];
    for (uint column = rest; column < columns; column += STRIDE) sums += load_source(source, row, column, columns);
    float mean = team_mean(0, sums);

    sums = vec4(0);
    [[unroll]] for (uint i = 0; i < HELD; i++) sums += squared_deviation(held[i], mean, first + i * STRIDE);
    for (uint column = rest; column < columns; column += STRIDE) {
        sums += squared_deviation(load_source(source, row, column, columns), mean, column);
    }
    float inverse = inverse_deviation(team_mean(1, sums), epsilon);

    if (own_row >= rows) return;
    [[unroll]] for (uint i = 0; i < HELD; i++) put(row, first + i * STRIDE, (held[i] - mean) * inverse, gains[i], biases[i]);
    for (uint column = rest; column < columns; column += STRIDE) {
        vec4 standard = (load_source(source, row, column, columns) - mean) * inverse;
        put(row, column, standard, load_table(0, column, columns), load_table(1, column, columns));
    }
}
