// Rung 8, pipelined: the FP32 lanes never wait, and every SM has work, whatever the shape.
//
//   global -> shared      stage 3 stage 4 stage 5    Copies run several stages ahead of the
//   shared -> registers   stage 0 stage 1 stage 2    products, and loads one step ahead. One
//   products              stage 0 stage 1 stage 2    barrier a stage is left (sum.cuh).
//
// This source is compiled for several tile configurations (pipelined.yaml), and pipelined.py picks
// one for the shape. Where tiles are too few it uses split-K: among the warps of a block, in
// slices, and among blocks, in pieces. Both are added in a fixed order, so calls repeat exactly.
//
// Loads per result: as rung 7, with tiles of up to 128 x 256 and 8 x 16 results a thread.
#include "pipelined/store.cuh"

// pipelined.py mirrors this.
struct Problem : Gemm {
  Index piece_k;  // the last piece may be shorter
  // All tiles are cut alike, so that equal rows of A give equal rows of C.
  unsigned tiles, pieces;
  unsigned tiles_across, tiles_per_matrix;

  // A tile for each piece of each tile.
  __device__ float* partial_sums() const { return reinterpret_cast<float*>(workspace); }
};

struct Tile {
  Index matrix, row, col;
};

__device__ __forceinline__ Tile find_tile(const Problem& p, unsigned index) {
  const unsigned matrix = index / p.tiles_per_matrix, tile = index % p.tiles_per_matrix;
  return {matrix, Index(tile / p.tiles_across) * tile_m, Index(tile % p.tiles_across) * tile_n};
}

// `floats` is 4 if C, and an operand that is not K-major, are made of aligned float4s; else 1.
template <int floats>
__device__ __forceinline__ void multiply(const Problem& p) {
  // Blocks start in order: every first piece, then every second piece ...
  const bool cut = p.pieces > 1;
  const unsigned piece = cut ? blockIdx.x / p.tiles : 0;
  const Index k0 = piece * p.piece_k, depth = min(p.piece_k, p.k - k0);
  const Tile tile = find_tile(p, blockIdx.x - piece * p.tiles);
  const int rows = min(p.m - tile.row, Index(tile_m));
  const int cols = min(p.n - tile.col, Index(tile_n));

  float acc[thread_m][thread_n] = {};
  follow_previous_launch(!cut);
  pipeline::sum_tile<floats>(acc, p.rows_of_a(tile.matrix).from(tile.row, k0), rows,
                             p.cols_of_b(tile.matrix).from(tile.col, k0), cols, depth);

  float* partial = p.partial_sums() + Index(blockIdx.x) * (tile_m * tile_n);
  pipeline::store_tile<floats>(acc, rows, cols,
                               cut ? Output{partial, nullptr, tile_n, 0, 1.0f, 0.0f}
                                   : p.output(tile.matrix).from(tile.row, tile.col));
}

#if __CUDA_ARCH__ < 800  // copies pass through registers there, and a fifth block would spill
constexpr int resident = blocks_per_sm < 4 ? blocks_per_sm : 4;
#else
constexpr int resident = blocks_per_sm;
#endif

extern "C" __global__ void __launch_bounds__(pipeline::threads, resident)
multiply_float4s(const Problem p) {
  multiply<4>(p);
}

extern "C" __global__ void __launch_bounds__(pipeline::threads, resident)
multiply_floats(const Problem p) {
  multiply<1>(p);
}

// Adds each tile's pieces, a float4 a thread.
extern "C" __global__ void __launch_bounds__(reduce_threads) reduce(const Problem p) {
  constexpr int tile_floats = tile_m * tile_n, in_flight = 8;
  const Index place = (Index(blockIdx.x) * reduce_threads + threadIdx.x) * 4;
  const Tile tile = find_tile(p, place / tile_floats);
  const Index row = tile.row + place % tile_floats / tile_n, col = tile.col + place % tile_n;
  follow_previous_launch(true);
  if (row >= p.m || col >= p.n) return;

  float sum[4] = {};
  for (unsigned first = 0; first < p.pieces; first += in_flight) {
    alignas(16) float loaded[in_flight][4] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      if (first + i < p.pieces)
        copy_float4(loaded[i],
                    p.partial_sums() + Index(first + i) * p.tiles * tile_floats + place);
#pragma unroll
    for (int i = 0; i < 4 * in_flight; ++i) sum[i % 4] += loaded[i / 4][i % 4];
  }
#pragma unroll
  for (int i = 0; i < 4; ++i)
    if (col + i < p.n) p.output(tile.matrix).store(row, col + i, sum[i]);
}
