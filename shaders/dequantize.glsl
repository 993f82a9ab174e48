// Turns eight Q8 weights into halves.

// A byte in the low bits of the half 1024 adds itself to it; the stored bytes are 128 too large.
uint dequantize_pair(uint word, f16vec2 scale) {
    // The grid has no depth. A mask that is not a constant lets NVIDIA's compiler join the AND and the OR.
    uint mask = 0x00FF00FFu + gl_WorkGroupID.z;
    precise f16vec2 pair = (unpackFloat2x16((word & mask) | 0x64006400u) - f16vec2(1152.0)) * scale;
    return packFloat2x16(pair);
}

uvec4 dequantize(uvec2 words, f16vec2 scale) {
    return uvec4(dequantize_pair(words.x, scale), dequantize_pair(words.x >> 8, scale),
                 dequantize_pair(words.y, scale), dequantize_pair(words.y >> 8, scale));
}
