// Activations as 8-bit multiples of a scale, in blocks of 32 like the weights.

const uint BLOCK_VECTORS = 8;

// Gives the scale, and leaves whole numbers within ±127. A block that is not finite gets a scale that is not.
float round_block(inout vec4 x[BLOCK_VECTORS]) {
    // As integers, magnitudes order with NaN on top.
    uvec4 peaks = uvec4(floatBitsToUint(1e-30));
    [[unroll]] for (uint v = 0; v < BLOCK_VECTORS; v++) peaks = max(peaks, floatBitsToUint(x[v]) & 0x7FFFFFFFu);
    float peak = uintBitsToFloat(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)));
    [[unroll]] for (uint v = 0; v < BLOCK_VECTORS; v++) x[v] = roundEven(x[v] * (127.0 / peak));
    return is_finite(peak) ? peak / 127.0 : NOT_A_NUMBER;
}
