// basic: a first matmul. One thread per element of C, in 16 x 16 blocks, for any type.
//
//   C   (0,0) (1,0) (2,0) ..    threadIdx.x goes along a row of C, so that a warp's loads from B
//       (0,1) (1,1) (2,1) ..    are neighbours. The block's shape decides how many elements of A
//        ..    ..    ..         and B its threads share through L1.
//
// Loads per result: 2 K from global memory.
#include "gemm.cuh"

template <class Number>
__device__ void multiply(Index m, Index n, Index k, Number alpha, const Number* __restrict__ a,
                         const Number* __restrict__ b, Number beta, Number* __restrict__ c) {
  const Corner corner = block_corner<threads_y, threads_x>(n);
  const Index row = corner.row + threadIdx.y, col = corner.col + threadIdx.x;
  if (row >= m || col >= n) return;

  Number acc = 0;  // a float here would spoil the other two types
  for (Index step = 0; step < k; ++step) acc += a[row * k + step] * b[step * n + col];

  Number& result = c[row * n + col];
  result = beta == 0 ? alpha * acc : alpha * acc + beta * result;
}

extern "C" __global__ void __launch_bounds__(threads_x * threads_y)
basic_float32(Index m, Index n, Index k, float alpha, const float* a, const float* b, float beta,
              float* c) {
  multiply(m, n, k, alpha, a, b, beta, c);
}

extern "C" __global__ void __launch_bounds__(threads_x * threads_y)
basic_float64(Index m, Index n, Index k, double alpha, const double* a, const double* b,
              double beta, double* c) {
  multiply(m, n, k, alpha, a, b, beta, c);
}

// Unsigned arithmetic gives the same bits as NumPy's int32 and may wrap, which signed may not.
extern "C" __global__ void __launch_bounds__(threads_x * threads_y)
basic_int32(Index m, Index n, Index k, unsigned alpha, const unsigned* a, const unsigned* b,
            unsigned beta, unsigned* c) {
  multiply(m, n, k, alpha, a, b, beta, c);
}
