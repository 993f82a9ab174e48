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
layout(constant_id = 2) const uint HELD = 4;

shared vec4 partials[TEAMS * TEAM / 4], subtotals[TEAMS * TEAM / 16];

float sum_of(vec4 x) { return x.x + x.y + x.z + x.w; }

// In two rounds, since it is instructions and not memory that limit this kernel.
float team_mean(vec4 sums) {
    uint own = gl_LocalInvocationIndex, first = own / TEAM * (TEAM / 16);
    partials[own / 4][own % 4] = sum_of(sums);
    barrier();
    if (own < TEAMS * TEAM / 4) subtotals[own / 4][own % 4] = sum_of(partials[own]);
    barrier();
    vec4 totals = subtotals[first];
    [[unroll]] for (uint i = 1; i < TEAM / 16; i++) totals += subtotals[first + i];
    return sum_of(totals) / float(columns);
}

vec4 squared_deviation(vec4 x, float mean, uint column) {
    if (ACCESS != ANY) return (x - mean) * (x - mean) * float(column < columns);
    return mix(vec4(0), (x - mean) * (x - mean), lessThan(column + uvec4(0, 1, 2, 3), uvec4(columns)));
}

void put(uint row, uint column, vec4 standard, vec4 gain, vec4 bias) {
    vec4 x = standard * gain + bias;
    [[dont_flatten]] if (activation != NO_ACTIVATION) x = activate(x, activation);
    store_target(target, row, column, columns, x * target_gain);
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
    [[dont_unroll]] for (uint column = rest; column < columns; column += STRIDE) sums += load_source(source, row, column, columns);
    float mean = team_mean(sums);

    sums = vec4(0);
    [[unroll]] for (uint i = 0; i < HELD; i++) sums += squared_deviation(held[i], mean, first + i * STRIDE);
    [[dont_unroll]] for (uint column = rest; column < columns; column += STRIDE) {
        sums += squared_deviation(load_source(source, row, column, columns), mean, column);
    }
    float inverse = inverse_deviation(team_mean(sums), epsilon);

    if (own_row >= rows) return;
    [[unroll]] for (uint i = 0; i < HELD; i++) put(row, first + i * STRIDE, (held[i] - mean) * inverse, gains[i], biases[i]);
    [[dont_unroll]] for (uint column = rest; column < columns; column += STRIDE) {
        vec4 standard = (load_source(source, row, column, columns) - mean) * inverse;
        put(row, column, standard, load_table(0, column, columns), load_table(1, column, columns));
    }
}
