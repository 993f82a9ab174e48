// Vulkan promises only 2⁻¹¹ for its own sin and cos, and nothing beyond ±π.
vec2 sine_and_cosine(float angle) {
    float quarters = roundEven(angle * 0.63661977);
    // π/2 in three parts, the first two short enough to multiply exactly.
    precise float x = ((angle - quarters * 1.5703125) - quarters * 4.8375129699707031e-4) - quarters * 7.5497899548919e-8;
    float square = x * x;
    float sine = x + x * square * (-1.0 / 6.0 + square * (1.0 / 120.0 + square * (-1.0 / 5040.0 + square / 362880.0)));
    float cosine = 1.0 + square * (-0.5 + square * (1.0 / 24.0 + square * (-1.0 / 720.0 + square / 40320.0)));
    int quadrant = int(quarters);
    vec2 waves = (quadrant & 1) == 0 ? vec2(sine, cosine) : vec2(cosine, -sine);
    return (quadrant & 2) == 0 ? waves : -waves;
}
