// A product in any layout: C = alpha A B + beta C0, for each matrix of a stack.
// The parameters a_transposed and b_transposed say which way A and B lie in memory.
#pragma once
#include "async.cuh"
#include "gemm.cuh"

// In elements: to the next matrix of a stack, and BLAS's leading dimension.
struct Strides {
  Index batch, leading;
};

// The rows of A, or the columns of B. Both run along K, so one piece of code can serve either.
// An operand is K-major if neighbours along K are neighbours in memory.
template <bool is_k_major>
struct Operand {
  static constexpr bool k_major = is_k_major;
  const float* first;
  Index leading;

  __device__ __forceinline__ const float* at(Index index, Index k) const {
    return first + (k_major ? index * leading + k : k * leading + index);
  }
  __device__ __forceinline__ Operand from(Index index, Index k) const {
    return {at(index, k), leading};
  }
};

using RowsOfA = Operand<!a_transposed>;
using ColsOfB = Operand<b_transposed>;

// C from some corner on. C0 may be C itself, or with a leading dimension of 0 a bias.
struct Output {
  float* c;
  const float* c0;
  Index leading, c0_leading;
  float alpha, beta;

  __device__ __forceinline__ Output from(Index row, Index col) const {
    return {c + row * leading + col, c0 + row * c0_leading + col, leading, c0_leading, alpha, beta};
  }
  // As in BLAS, beta = 0 means that C0 is not read: it may hold NaN.
  __device__ __forceinline__ void store(Index row, Index col, float sum) const {
    c[row * leading + col] =
        beta == 0.0f ? alpha * sum : alpha * sum + beta * c0[row * c0_leading + col];
  }
};

// `plan_of` in gemm_ladder.launcher mirrors this. A kernel's own struct extends it.
struct Gemm {
  const float *a, *b;
  float* c;
  const float* c0;
  char* workspace;
  float alpha, beta;
  Index m, n, k, batch;
  Strides a_strides, b_strides, c_strides, c0_strides;

  __device__ __forceinline__ RowsOfA rows_of_a(Index matrix) const {
    return {a + matrix * a_strides.batch, a_strides.leading};
  }
  __device__ __forceinline__ ColsOfB cols_of_b(Index matrix) const {
    return {b + matrix * b_strides.batch, b_strides.leading};
  }
  __device__ __forceinline__ Output output(Index matrix) const {
    return {c + matrix * c_strides.batch, c0 + matrix * c0_strides.batch, c_strides.leading,
            c0_strides.leading, alpha, beta};
  }
};

// The last launch of a call only waits. If it let the next call be set up, that one's blocks would
// pile up on the SMs that end first.
__device__ __forceinline__ void follow_previous_launch(bool is_last) {
  if (!is_last) return follow_previous_launch();
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ __forceinline__ constexpr Index cdiv(Index total, Index part) {
  return (total + part - 1) / part;
}
