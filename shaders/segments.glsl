// The first row and the length of each packed segment.

layout(set = 1, binding = 2) readonly buffer Segments { uvec2 segments[]; };
