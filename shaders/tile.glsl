// The shape of a GEMM's workgroup: see `Design` in tiles.rs. A member is a thread, or a subgroup with fragments.

layout(constant_id = 5) const uint DOWN = 2;
layout(constant_id = 6) const uint ACROSS = 4;
// Teams that each take a share of the depth, so that a few rows can still occupy the device.
layout(constant_id = 7) const uint SPLIT_K = 1;
layout(constant_id = 8) const uint OWN_DOWN = 4;
layout(constant_id = 9) const uint OWN_ACROSS = 2;
layout(constant_id = 10) const uint STEP = 64;
layout(constant_id = 11) const uint SHARED_LINES = 2304;
layout(constant_id = 13) const uint STEPS = 1;
