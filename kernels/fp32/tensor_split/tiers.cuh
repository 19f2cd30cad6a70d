// The two ways to split a float into hi + lo. Either part has 11 bits, so they are equally exact.
// FP16 is twice as fast, and TF32 has the exponents of FP32. Sixteen bytes, a "group", are 8 or 4
// entries along K, and everything else is the same for both.
#pragma once
#include "ptx_tf32.cuh"

struct Fp16Tier {
  static constexpr int number = 0, group_k = 8;
  static constexpr int top_exponent = 14;     // of a line's largest entry, once it is scaled
  static constexpr float limit = 0x1p15f;         // so all are under this
  static constexpr float smallest = 0x1.01p-25f;  // that does not round to zero
  static constexpr float large_from = 0x1p6f;
  // Under this, lo runs out of subnormals. Such an entry is off by up to 2^-25, and meets one
  // under 2^15.
  static constexpr float lossy_below = 0x1p-3f, loss_per_entry = 0x1p-10f;

  // Rounds a group, and leaves in `x` what that kept.
  static __device__ __forceinline__ uint4 round(float* x) {
    unsigned pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float2 kept = to_floats(pairs[i] = to_halves(x[2 * i], x[2 * i + 1]));
      x[2 * i] = kept.x, x[2 * i + 1] = kept.y;
    }
    return {pairs[0], pairs[1], pairs[2], pairs[3]};
  }
};

struct Tf32Tier {
  static constexpr int number = 1, group_k = 4;
  static constexpr int top_exponent = 50;  // so that 2^24 products cannot overflow
  static constexpr float limit = 0x1p51f, smallest = 0x1p-126f;
  static constexpr float large_from = 0x1p0f;
  // Under this, a product may underflow. At worst the entry itself does, and meets one under 2^51.
  static constexpr float lossy_below = 0x1p-51f, loss_per_entry = 0x1p-74f;

  static __device__ __forceinline__ uint4 round(float* x) {
    unsigned bits[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) x[i] = __uint_as_float(bits[i] = to_tf32(x[i]));
    return {bits[0], bits[1], bits[2], bits[3]};
  }
};
