// A compiler hoists the loads of an unrolled loop, which spills where registers are few.
layout(constant_id = 16) const uint UNROLLS = 1;
#define REPEAT(i, count, body) \
    if (UNROLLS == 1) { [[unroll]] for (uint i = 0; i < count; i++) body; } \
    else { [[dont_unroll]] for (uint i = 0; i < count; i++) body; }
