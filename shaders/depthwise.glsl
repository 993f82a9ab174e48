// What the depthwise convolutions share. The grid is vectors of a target row, runs of rows, and runs of segments.

layout(local_size_x = 32, local_size_y = 4) in;
layout(push_constant) uniform Arguments {
    View source;
    View target;
    uint channels;
    uint source_bins;
    uint target_bins;
    uint time_taps;
    uint time_stride;
    uint frequency_taps;
    uint frequency_stride;
    uint activation;
    float source_gain;
    float target_gain;
};

// The rows of one segment that a dispatch writes.
struct Run {
    // Where the segment starts in the source, which wraps round if that is before the source's first row.
    uint source_row;
    uint source_rows;
    // The first of these rows within the segment and within the target, and their number.
    uint first;
    uint target_row;
    uint rows;
    uint padding;
};

layout(set = 1, binding = 2) readonly buffer Runs { Run runs[]; };
