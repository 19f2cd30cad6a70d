// thin: a product with one short side, at the speed of DRAM. A short K has shallow.cuh, and this is
// a matrix times a few vectors.
//
//   big operand   t0 t1 t2 t3    Each entry of the big operand is used only `vectors` times, so all
//                 t4 t5 t6 t7    that counts is to have many loads in flight. A thread loads 4 x 4
//                                patches, as four float4s in whichever direction memory runs. The
//                                threads that share outputs add up in shared memory at the end.
//
// The vectors are rows of A, or with `vectors_in_b` columns of B. A block takes `vectors` of them,
// `4 * across` rows or columns of the big operand, and all of K or a part of it (split-K).
#include "async.cuh"
#include "float4.cuh"
#include "shallow.cuh"
#include "strided.cuh"

// thin.py mirrors this.
struct Problem : Gemm {
  Index split_k;  // the last split may be shorter
  unsigned splits, across;
  unsigned together;  // neighbouring threads that go along K: up to 128 bytes, if memory does
  unsigned big_blocks, vector_blocks;
  shallow::Warps warps;
};

// `count` rows of A or columns of B, by 4 along K. What lies outside the matrix is zero.
template <int count>
struct Patch {
  float values[count][4];

  template <bool whole, class Source>
  __device__ __forceinline__ void load(Source source, int count_left, int k_left) {
    constexpr bool in_fours = whole && (Source::k_major || count % 4 == 0);
#pragma unroll
    for (int f = 0; f < count; ++f) {  // four neighbours in memory, if there are as many
      auto index = [&](int i) { return Source::k_major || !in_fours ? f : f / 4 * 4 + i; };
      auto k = [&](int i) { return Source::k_major || !in_fours ? i : f % 4; };
      alignas(16) float four[4] = {};
      if (in_fours && (!Source::k_major || f < count_left))
        *reinterpret_cast<float4*>(four) =  // streamed, to be evicted first
            __ldcs(reinterpret_cast<const float4*>(source.at(index(0), k(0))));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const bool inside = whole || (f < count_left && i < k_left);
        values[index(i)][k(i)] = in_fours ? four[i] : inside ? *source.at(f, i) : 0.0f;
      }
    }
  }
};

template <class Source>
__device__ __forceinline__ bool has_float4s(Source source) {
  return is_aligned(source.first) && source.leading % 4 == 0;
}

template <int count, class Source>
__device__ __forceinline__ void load_patches(Patch<count> (&patches)[in_flight], Source source,
                                             int count_left, int k_left, int k_step) {
  const bool whole =
      (Source::k_major || count_left >= count) && k_left >= (in_flight - 1) * k_step + 4;
  if (whole && has_float4s(source))
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      patches[i].template load<true>(source.from(0, i * k_step), count_left, 4);
  else
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      patches[i].template load<false>(source.from(0, i * k_step), count_left, k_left - i * k_step);
}

// By the number of a vector, and that of a row or column of the big operand.
__device__ __forceinline__ void store(const Problem& p, Index matrix, Index vector, Index index,
                                      float sum) {
  p.output(matrix).store(vectors_in_b ? index : vector, vectors_in_b ? vector : index, sum);
}

template <class Few, class Big>
__device__ __forceinline__ void multiply_block(const Problem& p, Index matrix, Few few,
                                               Index few_count, Big big, Index big_count) {
  __shared__ __align__(16) float staged[vectors][threads][4];
  const Index first = Index(blockIdx.x % p.big_blocks) * p.across * 4;
  const unsigned rest = blockIdx.x / p.big_blocks, split = rest / p.vector_blocks % p.splits;
  const Index first_vector = Index(rest % p.vector_blocks) * vectors;

  const int across = threadIdx.x / p.together % p.across, sharers = threads / p.across;
  const int sharer = threadIdx.x / p.together / p.across * p.together + threadIdx.x % p.together;
  const Index mine = first + 4 * across, k_end = min(p.k, (split + 1) * p.split_k);
  const int big_left = min(big_count - mine, Index(4));
  const int few_left = min(few_count - first_vector, Index(vectors));

  alignas(16) float acc[vectors][4] = {};
  for (Index k = split * p.split_k + 4 * sharer; k < k_end; k += 4 * sharers * in_flight) {
    Patch<4> w[in_flight];
    Patch<vectors> x[in_flight];
    const int k_left = min(k_end - k, Index(1) << 30);
    load_patches(w, big.from(mine, k), big_left, k_left, 4 * sharers);
    load_patches(x, few.from(first_vector, k), few_left, k_left, 4 * sharers);
#pragma unroll
    for (int step = 0; step < 4 * in_flight; ++step)
#pragma unroll
      for (int i = 0; i < vectors; ++i)
#pragma unroll
        for (int j = 0; j < 4; ++j)
          acc[i][j] += x[step / 4].values[i][step % 4] * w[step / 4].values[j][step % 4];
  }

#pragma unroll
  for (int i = 0; i < vectors; ++i) copy_float4(staged[i][sharer * p.across + across], acc[i]);
  __syncthreads();
  const int width = 4 * p.across;
  for (int output = threadIdx.x; output < few_left * width; output += threads) {
    const int i = output / width, j = output % width;
    if (first + j >= big_count) continue;
    float sum = 0.0f;
#pragma unroll 8
    for (int each = 0; each < sharers; ++each) sum += (&staged[i][0][0])[each * width + j];
    if (p.splits == 1) {
      store(p, matrix, first_vector + i, first + j, sum);
    } else {
      const Index place = (matrix * few_count + first_vector + i) * big_count + first + j;
      reinterpret_cast<float*>(p.workspace)[place * p.splits + split] = sum;
    }
  }
}

extern "C" __global__ void __launch_bounds__(threads, 2) multiply(const Problem p) {
  follow_previous_launch(p.splits == 1);
  const Index matrix = blockIdx.x / p.big_blocks / p.vector_blocks / p.splits;
  if constexpr (vectors_in_b)
    multiply_block(p, matrix, p.cols_of_b(matrix), p.n, p.rows_of_a(matrix), p.m);
  else
    multiply_block(p, matrix, p.rows_of_a(matrix), p.m, p.cols_of_b(matrix), p.n);
}

// Adds the splits in their order, an output a thread, so that a call repeats to the bit.
extern "C" __global__ void __launch_bounds__(threads) reduce(const Problem p) {
  follow_previous_launch(true);
  const Index place = Index(blockIdx.x) * threads + threadIdx.x, outputs = p.m * p.n;
  if (place >= p.batch * outputs) return;
  const float* parts = reinterpret_cast<const float*>(p.workspace) + place * p.splits;
  float sum = 0.0f;
#pragma unroll 16
  for (unsigned split = 0; split < p.splits; ++split) sum += parts[split];
  const Index big_count = vectors_in_b ? p.m : p.n;
  store(p, place / outputs, place % outputs / big_count, place % big_count, sum);
}

extern "C" __global__ void __launch_bounds__(32 * shallow_warps, 4)
multiply_shallow(const Problem p) {
  shallow::multiply(p, p.warps);
}
