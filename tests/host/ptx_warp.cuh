// Stands in for kernels/include/ptx_warp.cuh, with the fragment layouts of the PTX manual.
#pragma once
#include <array>

#include "async.cuh"

struct Fp16 {
  static constexpr bool is_bf16 = false;
  unsigned short bits;
};

struct Bf16 {
  static constexpr bool is_bf16 = true;
  unsigned short bits;
};

namespace host {

template <class Half>
constexpr int fraction_bits = Half::is_bf16 ? 7 : 10;
template <class Half>
constexpr int exponent_bias = Half::is_bf16 ? 127 : 15;
template <class Half>
constexpr unsigned infinity_bits = (2 * exponent_bias<Half> + 1) << fraction_bits<Half>;

// To nearest, ties to even.
template <class Half>
unsigned narrow(float value) {
  constexpr int least = 1 - exponent_bias<Half>;
  const unsigned sign = std::signbit(value) << 15;
  if (!std::isfinite(value)) return std::isnan(value) ? 0x7FFF : sign | infinity_bits<Half>;
  const int exponent = max(std::ilogb(value), least);
  const unsigned units = std::nearbyint(std::ldexp(std::fabs(value), fraction_bits<Half> - exponent));
  return sign | min(((exponent - least) << fraction_bits<Half>) + units, infinity_bits<Half>);
}

template <class Half>
float widen(unsigned short bits) {
  constexpr unsigned one = 1 << fraction_bits<Half>;
  const unsigned size = bits & 0x7FFF, exponent = max(size / one, 1u);
  const float finite = std::ldexp(float(size - (exponent - 1) * one),
                                  int(exponent) - exponent_bias<Half> - fraction_bits<Half>);
  const float value = size < infinity_bits<Half> ? finite : size % one ? NAN : INFINITY;
  return bits >> 15 ? -value : value;
}

// Each lane gives a value, and sees all 32. Two boards take turns, since the first lane comes to
// its next exchange before the last has read this one.
template <class Value>
const Value* exchange(const Value& mine) {
  static Value boards[2][32];
  static bool turns[1024];
  Value* board = boards[turns[threadIdx.x] ^= 1];
  board[threadIdx.x % 32] = mine;
  __syncwarp();
  return board;
}

// Shared memory is static data here, and so lies within 32 bits of this.
inline char shared_origin;

template <bool transposed>
void load_matrices(unsigned (&to)[4], unsigned row_address) {
  using Row = std::array<unsigned short, 8>;
  const uint4 mine = *reinterpret_cast<const uint4*>(&shared_origin + int(row_address));
  const Row* rows = exchange(__builtin_bit_cast(Row, mine));
  const unsigned row = threadIdx.x % 32 / 4, col = threadIdx.x % 4 * 2;
  for (int i = 0; i < 4; ++i, rows += 8)
    to[i] = transposed ? rows[col][row] | unsigned(rows[col + 1][row]) << 16
                       : rows[row][col] | unsigned(rows[row][col + 1]) << 16;
}

}  // namespace host

inline unsigned shared_address(const void* pointer) {
  return size_t(pointer) - size_t(&host::shared_origin);
}

inline unsigned __shfl_xor_sync(unsigned, unsigned value, int bits) {
  return host::exchange(value)[threadIdx.x % 32 ^ bits];
}

inline void prefetch(const void*) {}

template <class Half = Fp16>
unsigned to_halves(float first, float second) {
  return host::narrow<Half>(first) | host::narrow<Half>(second) << 16;
}

template <class Half = Fp16>
float2 to_floats(unsigned halves) {
  return {host::widen<Half>(halves), host::widen<Half>(halves >> 16)};
}

inline void load_matrices(unsigned (&to)[4], unsigned row_address) {
  host::load_matrices<false>(to, row_address);
}

inline void load_matrices_transposed(unsigned (&to)[4], unsigned row_address) {
  host::load_matrices<true>(to, row_address);
}

// Lane 4 r + q has the pairs from column 2 q on: of A in rows r and r + 8, then the same 8 further
// along K; of B in column r, then 8 further along K; of the sums in rows r and r + 8.
template <class Half = Fp16>
void mma(float* d, const unsigned (&a)[4], const unsigned* b) {
  struct Fragments {
    float2 a[4], b[2];
  } mine;
  for (int i = 0; i < 4; ++i) mine.a[i] = to_floats<Half>(a[i]);
  for (int i = 0; i < 2; ++i) mine.b[i] = to_floats<Half>(b[i]);
  const Fragments* lanes = host::exchange(mine);
  for (int v = 0; v < 4; ++v) {
    const Fragments* row = &lanes[threadIdx.x % 32 / 4 * 4];
    const Fragments* col = &lanes[(threadIdx.x % 4 * 2 + v % 2) * 4];
    double sum = d[v];
    for (int along = 0; along < 2; ++along)
      for (int q = 0; q < 4; ++q) {
        const float2 left = row[q].a[2 * along + v / 2], right = col[q].b[along];
        sum += double(left.x) * right.x + double(left.y) * right.y;
      }
    d[v] = sum;
  }
}
