// z[i] = operation(x[i], y[i]), in two forms.
//
//   one each   t0 t1 t2 t3 t4 t5 t6 t7    The grid must have a thread for every element.
//   striding   t0 t0 t0 t0 t1 t1 t1 t1    A thread takes an int4, and another a grid further on.
//                                         Any grid will do, and four times the bytes are in flight.
//
// The elements are unsigned: that gives the same bits as int32 and may wrap, which signed may not.
#pragma once
#include "vectors.cuh"

template <class Operation>
__device__ __forceinline__ void elementwise(Index n, const unsigned* __restrict__ x,
                                            const unsigned* __restrict__ y,
                                            unsigned* __restrict__ z, Operation operation) {
  const Index first = first_element(), stride = grid_threads();
  if constexpr (one_each) {
    if (first < n) z[first] = operation(x[first], y[first]);
    return;
  }

  const Index vectors = misalignment(x) || misalignment(y) || misalignment(z) ? 0 : n / 4;
#pragma unroll 1
  for (Index i = first; i < vectors; i += stride) {
    const uint4 p = reinterpret_cast<const uint4*>(x)[i], q = reinterpret_cast<const uint4*>(y)[i];
    reinterpret_cast<uint4*>(z)[i] = {operation(p.x, q.x), operation(p.y, q.y),
                                      operation(p.z, q.z), operation(p.w, q.w)};
  }

  // The last few elements, or all of vectors that are not aligned. Still four at a time, but a
  // block apart, so that each of a warp's loads is of neighbours.
#pragma unroll 1
  for (Index i = 4 * vectors + 4 * (first - threadIdx.x) + threadIdx.x; i < n; i += 4 * stride) {
    unsigned results[4];
#pragma unroll
    for (int j = 0; j < 4; ++j)
      if (const Index at = i + j * threads_x; at < n) results[j] = operation(x[at], y[at]);
#pragma unroll
    for (int j = 0; j < 4; ++j)
      if (const Index at = i + j * threads_x; at < n) z[at] = results[j];
  }
}
