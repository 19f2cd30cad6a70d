// Scales the 64 entries of a line in one chunk, splits them, and notes what the guard will need.
#pragma once
#include "problem.cuh"
#include "ptx.cuh"

template <int number>
struct Tiers;

// Two parts of 11 bits, and three products. Scaled entries stay under 2^15.
template <>
struct Tiers<0> {
  using Half = Fp16;
  static constexpr int parts = 2, top_exponent = 14;
  static constexpr int least_shift = -114, most_shift = 125;  // at 125 no float loses a bit
  static constexpr float entry_loss = 0x1p-25f;               // half of the least subnormal
  static constexpr float finite_below = 0x1p60f;              // no scaled sum of these overflows
};

// Three parts of 8 bits, and six products: half as fast, but with FP32's range.
template <>
struct Tiers<1> {
  using Half = Bf16;
  static constexpr int parts = 3, top_exponent = 126;
  static constexpr int least_shift = 0, most_shift = 16;
  static constexpr float entry_loss = 0x1p-134f;
  static constexpr float finite_below = 0x1p39f;
};

using Tier = Tiers<tier>;
constexpr int parts = Tier::parts;

// What is known of a line, over one chunk or several.
struct Line {
  static constexpr int none = 0, many = -1;
  float top;   // the largest magnitude, or NaN
  float loss;  // at least the sum of 1 / scale over its lossy entries
  int only;    // 1 + where along K its only nonzero is

  static __device__ Line dense(int top_bits) {
    return {__int_as_float(top_bits), 0.0f, top_bits ? many : none};
  }
  __device__ Line operator+(Line next) const {
    return {max_or_nan(top, next.top), loss + next.loss,
            only != none && next.only != none ? many : only | next.only};
  }
  __device__ bool has_one_nonzero() const { return only > 0; }
  // Where two such lines cross, the sum is finite and selects no single entry.
  __device__ bool is_plain() const { return only <= 0 && top < Tier::finite_below; }
  // And where two of these do, the guard has nothing to look at.
  __device__ bool is_ordinary() const { return is_plain() && loss == 0.0f; }
};

__device__ __forceinline__ float power_of_two(int exponent) {
  return __int_as_float((exponent + 127) << 23);
}

// The largest power of two by which an entry with these bits may be scaled.
__device__ __forceinline__ int shift_for(int top_bits, int spare_bits = 0) {
  const int shift = Tier::top_exponent - spare_bits + 127 - (top_bits >> 23);
  return max(Tier::least_shift, min(shift, Tier::most_shift));
}

// An entry is lossy if what it may lose is a larger share of it than the contract allows.
__device__ __forceinline__ float lossy_below(const Problem& p, int shift) {
  return p.exact_from * Tier::entry_loss * power_of_two(-shift);
}

// Combines a value over the neighbouring lanes that share a chunk.
template <int sharers, class Value, class Combine>
__device__ __forceinline__ Value over_sharers(Value value, Combine combine) {
#pragma unroll
  for (int apart = 1; apart < sharers; apart *= 2)
    value = combine(value, __shfl_xor_sync(~0u, value, apart));
  return value;
}

// A lane's `count` entries of one line's chunk. So many neighbouring lanes share one scale.
template <int count, int sharers>
struct Entries {
  alignas(16) float x[count];
  int most;        // the bits of the chunk's largest magnitude
  unsigned least;  // and those of this lane's least that is not zero

  __device__ __forceinline__ void survey() {
    most = 0, least = ~0u;
#pragma unroll
    for (float entry : x) {
      const int bits = magnitude_bits(entry);
      most = max(most, bits), least = min(least, unsigned(bits));
    }
    most = over_sharers<sharers>(most, [](int a, int b) { return max(a, b); });
  }
  __device__ bool has_one_below(float limit) const { return least < __float_as_uint(limit); }
  __device__ bool may_have_one_nonzero() const { return least == most; }

  // Entry i lies at `first + k_of(i)` in the chunk.
  template <class KOf>
  __device__ __forceinline__ Line note(const Problem& p, int shift, int chunk, int first,
                                       KOf k_of) const {
    auto add = [](unsigned a, unsigned b) { return a + b; };
    Line line = Line::dense(most);
    const float limit = shift < Tier::most_shift ? lossy_below(p, shift) : 0.0f;
    unsigned lossy = has_one_below(limit) ? count : 0;
    if (sharers == 1 && __any_sync(~0u, lossy)) {  // a column's scale is coarser, so it is counted
      lossy = 0;
#pragma unroll
      for (float entry : x) lossy += entry != 0.0f && fabsf(entry) < limit;
    }
    line.loss = over_sharers<sharers>(lossy, add) * power_of_two(-shift);
    if (__any_sync(~0u, may_have_one_nonzero())) {
      unsigned found = 0;  // how many, above the sum of their places
#pragma unroll
      for (int i = 0; i < count; ++i) found += x[i] != 0.0f ? 0x10000 + k_of(i) : 0;
      found = over_sharers<sharers>(found + (found >> 16) * first, add);
      if (found >> 16 == 1) line.only = 1 + chunk * chunk_k + found % chunk_k;
    }
    return line;
  }
};

// Each part takes what those before it have left. Only the last may be Inf, so that an Inf meets
// just its partner's first part, which has the right sign.
__device__ __forceinline__ void split(float x, float y, float scale, unsigned (&pairs)[parts]) {
  x *= scale, y *= scale;
#pragma unroll
  for (int part = 0; part < parts - 1; ++part) {
    const float2 kept = to_floats<Tier::Half>(pairs[part] = to_finite_halves<Tier::Half>(x, y));
    x -= kept.x, y -= kept.y;
  }
  pairs[parts - 1] = to_halves<Tier::Half>(x, y);
}
