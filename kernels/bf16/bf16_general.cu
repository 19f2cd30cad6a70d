// bf16_general: the top rung's loop for any shape, layout and stack. `auto` runs it on Hopper.
//
// A call is these launches, in order (bf16_general.py):
//
//   pad        only if the rows of A or B do not begin on 16 bytes: copy them so that they do
//   multiply   whole tiles, wave after wave; then those left over, split along K to fill the SMs
//   reduce     only after such a split-K: add the partial sums in FP32, and round once
//
// The copy engine reads zeros beyond a matrix's edges, so no loop here has a ragged end.
#include "parts/pad.cuh"
#include "parts/ring.cuh"
#include "parts/staged_store.cuh"
#include "tile_order.cuh"

// bf16_general.py mirrors this. Its tiles are a cluster's: cluster_m of a block's, one above the other.
struct Problem {
  Product product;
  Padding a_padding, b_padding;
  float4* partial_sums;  // [split tile] [split] [block] [fragment] [thread]
  unsigned down, across;  // tiles in one matrix
  unsigned whole_tiles, split_tiles, splits;
  int a_is_stack, b_is_stack;  // or else one matrix serves the whole stack
};

struct Shared {
  Stage slots[stages];
  Staging staging[multiplying_warps];
  RingBarriers barriers;
};

constexpr int fragments = tile_n / mma_n, multiplying_threads = 32 * multiplying_warps;

// Where one block of a cluster has its part of a tile.
__device__ __forceinline__ BoxCorner find_corner(const Problem& p, unsigned tile, unsigned block) {
  const unsigned tiles = p.down * p.across;
  const TilePlace place = place_in_bands<band / cluster_m>(tile % tiles, p.down, p.across);
  return {int(place.col) * tile_n, int(place.row * cluster_m + block) * tile_m, int(tile / tiles)};
}

__device__ __forceinline__ float4* partial_sums_of(const Problem& p, unsigned split_tile,
                                                   unsigned split, unsigned block) {
  const Index piece = (split_tile * p.splits + split) * cluster_m + block;
  return p.partial_sums + piece * fragments * multiplying_threads;
}

// A block's piece of work: a tile, over some of the stages along K.
struct Work {
  BoxCorner corner;
  int first_stage, stage_count;
  float4* partial_sums;  // null for a whole tile
};

template <class Do>
__device__ __forceinline__ void for_each_work(const Problem& p, Do work_on) {
  const unsigned block = blockIdx.x % cluster_m, count = cdiv(p.product.k, tile_k);
  const unsigned pieces = p.whole_tiles + p.split_tiles * p.splits;
  for (unsigned i = blockIdx.x / cluster_m; i < pieces; i += gridDim.x / cluster_m) {
    unsigned tile = i;
    Work work = {{}, 0, int(count), nullptr};
    if (i >= p.whole_tiles) {
      const unsigned split_tile = (i - p.whole_tiles) % p.split_tiles;
      const unsigned split = (i - p.whole_tiles) / p.split_tiles;
      const unsigned each = count / p.splits, extra = count % p.splits;
      tile = p.whole_tiles + split_tile;
      work.first_stage = split * each + min(split, extra);
      work.stage_count = each + (split < extra);
      work.partial_sums = partial_sums_of(p, split_tile, split, block);
    }
    work.corner = find_corner(p, tile, block);
    follow_previous_launch();  // as late as can be: all up to here overlaps with that launch
    work_on(work);
  }
}

// Orders a stage's boxes of one operand. `sharers` blocks need the same ones, and each fetches
// its part of them for all.
template <bool k_major, int sharers, int count>
__device__ __forceinline__ void load_boxes(Box (&boxes)[count], Barrier& full, const TensorMap& map,
                                           int start, int k0, int matrix) {
  static_assert(count % sharers == 0);
#pragma unroll
  for (int first = 0; first < count; first += sharers) {
    const int i = first + blockIdx.x % sharers, across_k = start + i * box_side;
    const BoxCorner from = {k_major ? k0 : across_k, k_major ? across_k : k0, matrix};
    if constexpr (sharers > 1) multicast_box(&boxes[i], map, from, full, (1 << sharers) - 1);
    else load_box(&boxes[i], map, from, full);
  }
}

__device__ __forceinline__ void produce(const Problem& p, Ring<cluster_m>& ring) {
  bool backwards = false;
  for_each_work(p, [&](const Work& work) {
    const BoxCorner& at = work.corner;
    for (int i = 0; i < work.stage_count; ++i) {
      const int k0 = (work.first_stage + (backwards ? work.stage_count - 1 - i : i)) * tile_k;
      ring.fill([&](Stage& stage, Barrier& full) {
        arrive_expecting(full, sizeof(Stage));
        load_boxes<a_k_major, 1>(stage.a, full, p.product.a_map, at.row, k0, at.matrix * p.a_is_stack);
        load_boxes<b_k_major, cluster_m>(stage.b, full, p.product.b_map, at.col, k0, at.matrix * p.b_is_stack);
      });
    }
    backwards = zigzag && !backwards;
  });
}

__device__ __forceinline__ void consume(const Problem& p, Ring<cluster_m>& ring, Staging& staging,
                                        unsigned warp) {
  HeldResults results{p.product, staging};
  for_each_work(p, [&](const Work& work) {
    Sums acc = {};
    ring.multiply<a_k_major, b_k_major>(acc, warp, work.stage_count, [&](int i) { if (i % drip == drip - 1) results.store_next(); });
    results.store_rest();

    BoxCorner corner = work.corner;
    corner.row += warp * mma_m;
    if (corner.row >= p.product.m) return;
    if (!work.partial_sums) return results.take(acc, corner);
#pragma unroll
    for (int j = 0; j < fragments; ++j)
      if (corner.col + j * mma_n < p.product.n)
        work.partial_sums[j * multiplying_threads + threadIdx.x] = {
            acc[4 * j], acc[4 * j + 1], acc[4 * j + 2], acc[4 * j + 3]};
  });
  results.finish();
}

extern "C" __global__ void __launch_bounds__(pad_threads) pad(const __grid_constant__ Problem p) {
  follow_previous_launch();
  const bool of_a = blockIdx.x < p.a_padding.blocks;
  pad_run(of_a ? p.a_padding : p.b_padding, of_a ? blockIdx.x : blockIdx.x - p.a_padding.blocks);
}

extern "C" __global__ void __launch_bounds__(threads, 1) __cluster_dims__(cluster_m)
multiply(const __grid_constant__ Problem p) {
  extern __shared__ __align__(1024) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  const unsigned warp = warp_index();
  if (warp == multiplying_warps && elect_one()) {
    prefetch_map(p.product.a_map), prefetch_map(p.product.b_map);
    if (p.product.c_has_map) prefetch_map(p.product.c_map);
  }
  Ring<cluster_m> ring{shared.slots, shared.barriers};
  ring.set_up();

  if (warp < multiplying_warps) {
    become_consumer();
    consume(p, ring, shared.staging[warp], warp);
  } else if (become_producer(warp)) {
    produce(p, ring);
  }
  if constexpr (cluster_m > 1) sync_cluster();
}

// A block adds up one column of fragments, each thread the four sums that its twin in `multiply` had.
extern "C" __global__ void __launch_bounds__(multiplying_threads)
reduce(const __grid_constant__ Problem p) {
  const unsigned fragment = blockIdx.x % fragments, block = blockIdx.x / fragments % cluster_m;
  const unsigned split_tile = blockIdx.x / fragments / cluster_m, lane = threadIdx.x % 32;
  const BoxCorner corner = find_corner(p, p.whole_tiles + split_tile, block);
  const int row = corner.row + threadIdx.x / 32 * mma_m + lane / 4;
  const int col = corner.col + fragment * mma_n + lane % 4 * 2;
  const Product& product = p.product;
  follow_previous_launch();
  if (row >= product.m || col >= product.n) return;

  float sums[4] = {};
  constexpr int in_flight = 16;
  for (unsigned first = 0; first < p.splits; first += in_flight) {
    float4 parts[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      if (first + i < p.splits)
        parts[i] = partial_sums_of(p, split_tile, first + i, block)[fragment * multiplying_threads + threadIdx.x];
#pragma unroll
    for (const float4& part : parts)
      sums[0] += part.x, sums[1] += part.y, sums[2] += part.z, sums[3] += part.w;
  }
#pragma unroll
  for (int v = 0; v < 4; ++v) {
    const int my_row = row + v / 2 * 8, my_col = col + v % 2;
    if (my_row >= product.m || my_col >= product.n) continue;
    Half& c = product.c[corner.matrix * product.c_matrix_stride + my_row * product.c_stride + my_col];
    const float old = product.beta == 0.0f ? 0.0f : to_floats<Half>(c.bits).x;
    c.bits = to_halves<Half>(product.alpha * sums[v] + product.beta * old, 0.0f);
  }
}
