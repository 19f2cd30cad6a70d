// What the launches of one call share, and which block computes what.
//
// A is the operand that is split in registers, and B the one that wgmma reads from shared memory.
// The launcher may swap the caller's two, and C is then transposed. A row of A and a column of B
// are treated alike, so here either is called a line.
#pragma once
#include "gemm.cuh"
#include "ptx_sm90.cuh"
#include "tile_order.cuh"

constexpr int warpgroup = 128;
constexpr int chunk_k = 64;  // what tensor cores sum on their own, before FP32 lanes take over
constexpr int tile_m = 128;
constexpr int patch_m = 16, patch_n = 32;  // a warp guards and stores this at a time
constexpr int consumer_warps = tile_m / patch_m, consumers = 32 * consumer_warps;

__device__ __forceinline__ unsigned cdiv(unsigned total, unsigned part) {
  return (total + part - 1) / part;
}

// A complex product is run as a real one. A is read as M x 2K, as it lies, and each entry of B
// stands for the block [[re, im], [-im, re]]. The result is then C as it lies.
template <bool is_b>
struct Operand {
  const float* first;
  Index matrix_stride, line_stride, k_stride;  // in floats
  int lines, depth;

  __device__ const float* at(int matrix, int line, int k) const {
    const float* in_matrix = first + matrix * matrix_stride;
    if (!is_complex) return in_matrix + line * line_stride + k * k_stride;
    return in_matrix + (line >> is_b) * line_stride + (k >> 1) * k_stride + ((is_b & line ^ k) & 1);
  }
  static __device__ float with_sign(float x, int line, int k) {
    return is_complex && is_b && ~line & k & 1 ? -x : x;
  }
  __device__ float operator()(int matrix, int line, int k) const {
    return with_sign(*at(matrix, line, k), line, k);
  }
};

// Of the caller's C or C0, which is row-major. A leading dimension of 0 makes C0 a bias.
struct Strides {
  Index matrix, leading;

  __device__ Index to(int matrices, int rows, int cols) const {
    return matrices * matrix + rows * leading + cols;
  }
};

// C = alpha sums + beta C0. The scalars are complex only if the product is.
struct Output {
  float* c;
  const float* c0;
  float2 alpha, beta;
  Strides strides, c0_strides;
  Index split_stride;  // with split-K, C is a place in the workspace for each split

  // As in BLAS, beta = 0 means that C0 is not read: it may hold NaN.
  __device__ bool reads_c0() const { return beta.x != 0.0f || (is_complex && beta.y != 0.0f); }
};

// An output that the FP16 tier has stored, but does not trust unless its S exceeds `s_needed`.
struct __align__(16) Doubt {
  int product, row, col;
  float s_needed;
};

// What a warp of the FP16 tier has left to the next launch.
struct __align__(4) Left {
  short listed;  // the doubts in its list
  short gave_up;
};

// fused_split.py mirrors this.
struct Problem {
  TensorMap a_map, b_maps[2];  // each tier has its own width of panel
  Operand<false> a;
  Operand<true> b;
  Output out, reduced;  // of `multiply`, and with split-K of `reduce`
  char* packed_b;
  unsigned char* open;  // for each patch, whether the FP16 tier has left it to the BF16 tier
  Left* left;
  Doubt* lists;
  int m, n, k, batch;
  int chunks, splits, split_chunks;
  unsigned down, across, tiles, pieces;  // the first three are of one matrix, in the FP16 tier
  int all_lists, list_length;            // a list for each warp of the FP16 tier
  int sharers;                           // the threads of `reduce` that share a float4's splits
  float exact_from;                      // see `lossy_below`
  bool has_float4s, has_next_tier;

  // Whether the next launch can write an output again, and by itself.
  __device__ bool has_lists() const {
    const bool mixes_parts = is_complex && (out.alpha.y != 0.0f || out.beta.y != 0.0f);
    return has_next_tier && !mixes_parts && !(out.reads_c0() && out.c0 == out.c);
  }

  __device__ unsigned tiles_across() const { return tier == 0 ? across : cdiv(n, tile_n); }
  __device__ unsigned all_tiles() const {
    return tier == 0 ? tiles : is_symmetric ? down * (down + 1) / 2 : down * tiles_across();
  }
  __device__ unsigned all_pieces() const {
    return tier == 0 ? pieces : splits * batch * all_tiles();
  }
};

// Of a symmetric C, the tiles up to the diagonal also give their mirror images. Those are numbered
// as a rectangle, each row of which holds a long row of the triangle and, backwards, a short one.
__device__ __forceinline__ TilePlace place_in_triangle(const Problem& p, unsigned tile) {
  const unsigned down = (p.down + 1) / 2, across = p.all_tiles() / down;
  const TilePlace place = place_in_bands<band>(tile, down, across);
  const unsigned long_row = p.down - 1 - place.row, short_row = place.row - p.down % 2;
  if (place.col * tile_n < (long_row + 1) * tile_m) return {long_row, place.col};
  return {short_row, across - 1 - place.col};
}

// What a block works on at one time: a tile of C, over all of K or one split of it.
struct Piece {
  int matrix, split, row, col, first_chunk, chunks;

  // A product is one split of one matrix.
  __device__ __forceinline__ Piece(const Problem& p, unsigned product, TilePlace place) {
    split = p.splits == 1 ? 0 : product / p.batch, matrix = product - split * p.batch;
    row = place.row * tile_m, col = place.col * tile_n;
    first_chunk = split * p.split_chunks;
    chunks = min(p.split_chunks, p.chunks - first_chunk);
  }
  static __device__ __forceinline__ Piece numbered(const Problem& p, unsigned index) {
    const unsigned tiles = p.all_tiles(), product = index < tiles ? 0 : index / tiles;
    const unsigned tile = index - product * tiles;
    return {p, product,
            is_symmetric            ? place_in_triangle(p, tile)
            : p.tiles_across() == 1 ? TilePlace{tile, 0}
                                    : place_in_bands<band>(tile, p.down, p.tiles_across())};
  }

  __device__ int product(const Problem& p) const { return split * p.batch + matrix; }
  // The rectangle for a symmetric C may have a few places to spare.
  __device__ bool is_spare(const Problem& p) const {
    return is_symmetric && col >= min(row + tile_m, p.n);
  }
  __device__ int first_k() const { return first_chunk * chunk_k; }
  __device__ int end_k(const Problem& p) const { return min(first_k() + chunks * chunk_k, p.k); }
  __device__ int patches_across(const Problem& p) const {
    return cdiv(min(tile_n, p.n - col), patch_n);
  }

  // The flags of this tile's patches, as [patch across][warp]. They do not depend on its width.
  __device__ unsigned char* open_flags(const Problem& p) const {
    const Index tile_row = Index(product(p)) * p.down + row / tile_m;
    return p.open + (tile_row * cdiv(p.n, patch_n) + col / patch_n) * consumer_warps;
  }
  __device__ bool is_open(const Problem& p) const {
    const auto* of_all_warps = reinterpret_cast<const unsigned long long*>(open_flags(p));
    unsigned long long any = 0;
#pragma unroll
    for (int i = 0; i < tile_n / patch_n; ++i) any |= i < patches_across(p) ? of_all_warps[i] : 0;
    return any;
  }
};

// A place in the caller's C and C0.
struct Target {
  float* c;
  const float* c0;

  __device__ __forceinline__ Target(const Output& out, const Piece& piece, int row, int col) {
    c = out.c + piece.split * out.split_stride + out.strides.to(piece.matrix, row, col);
    c0 = out.c0 + out.c0_strides.to(piece.matrix, row, col);
  }
};
