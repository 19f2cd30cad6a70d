// minimum: the least of an int32 vector, in three steps.
//
//   thread   5 9 7 4 8 ...    A thread finds the least of its own elements, in a register.
//   block    5 4 8            The block folds its threads' upper half onto the lower, again
//            5 4              and again. Of an odd number, the middle one stays.
//   grid     4                One atomic a block takes that to the result.
#include "async.cuh"
#include "vectors.cuh"

constexpr int largest = 0x7FFFFFFF;  // changes no minimum, as zero changes no sum

// minimum.py mirrors this.
struct Problem {
  Index n;
  const int* x;
  int* result;
};

__device__ __forceinline__ int least_of_thread(Index n, const int* __restrict__ x) {
  const Index first = first_element();
  if constexpr (one_each) return first < n ? x[first] : largest;

  // Up to three elements before the first whole int4, and as many after the last.
  const Index head = min(n, Index((4 - misalignment(x)) % 4)), vectors = (n - head) / 4;
  int least = largest;
  if (first == 0) {
    for (Index i = 0; i < head; ++i) least = min(least, x[i]);
    for (Index i = head + 4 * vectors; i < n; ++i) least = min(least, x[i]);
  }

  const int4* body = reinterpret_cast<const int4*>(x + head);
#pragma unroll 1
  for (Index i = in_flight * (first - threadIdx.x) + threadIdx.x; i < vectors;
       i += in_flight * grid_threads()) {
    int4 loaded[in_flight];  // past the end, the last int4 again: that changes no minimum either
#pragma unroll
    for (int j = 0; j < in_flight; ++j) loaded[j] = body[min(i + j * threads_x, vectors - 1)];
#pragma unroll
    for (const int4& vector : loaded)
      least = min(min(least, min(vector.x, vector.y)), min(vector.z, vector.w));
  }
  return least;
}

extern "C" __global__ void start(const Problem p) {
  follow_previous_launch();  // lets `minimum` begin to read at once
  *p.result = largest;
}

extern "C" __global__ void __launch_bounds__(threads_x) minimum(const Problem p) {
  __shared__ int least[threads_x];
  const int thread = threadIdx.x;
  least[thread] = least_of_thread(p.n, p.x);

#pragma unroll
  for (int count = threads_x; count > 1;) {
    const int kept = (count + 1) / 2;  // rounded up, or a block that is no power of two loses one
    __syncthreads();
    if (thread + kept < count) least[thread] = min(least[thread], least[thread + kept]);
    count = kept;
  }

  follow_previous_launch();  // `start` has set the result
  if (thread == 0) atomicMin(p.result, least[0]);
}
