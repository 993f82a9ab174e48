// What the matmuls share: their arguments and their weights.

layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint rows;
    uint columns;
    uint depth;
    uint element;
    uint panel_size;
    uint activation;
    bool adds_to_target;
    // A grouped convolution runs its groups along z, each this far into the source.
    uint group_stride;
    float source_gain;
    // A gain for each third of the columns, because queries, keys and values are scaled into f16 apart.
    float query_gain;
    float key_gain;
    float value_gain;
    // Some kernels can normalise the source's rows as they read them. One that makes halves scales them by `norm_gain`.
    bool normalises;
    float epsilon;
    float norm_gain;
};

// Whether the matmul is a `conv2d`, which gathers its rows, and whose activation comes after the residual.
layout(constant_id = 14) const uint IS_CONV2D = 0;

#include "panels.glsl"

// The source's norm: its gains, and then its biases.
layout(set = 2, binding = 0) readonly buffer NormVectors { vec4 norm_vectors[]; };
