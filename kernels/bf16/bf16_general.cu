// Rung 10, bf16_general: any shape, layout and stack. This is what `auto` runs on Hopper.
//
// A call is these launches, in order (bf16_general.py):
//
//   pad        only if the rows of A or B do not begin on 16 bytes: copy them so that they do
//   multiply   whole tiles, wave after wave; then those left over, split along K to fill the SMs
//   reduce     only after such a split-K: add the partial sums in FP32, and round once
//
// The loop is that of bf16_clusters. The copy engine reads zeros beyond K, so it has no ragged end.
// Each launch is set up while the one before it still runs, which saves about a microsecond.
#include "parts/pad.cuh"
#include "parts/ring.cuh"
#include "parts/schedule.cuh"
#include "parts/staged_store.cuh"

// bf16_general.py mirrors this.
struct Problem {
  Product product;
  Padding a_padding, b_padding;
  Schedule schedule;
  int a_is_stack, b_is_stack;  // or else one matrix serves the whole stack
};

static_assert(sizeof(Problem) == 640, "bf16_general.py must pack this much");

struct Shared {
  Stage slots[stages];
  Staging staging[multiplying_warps];
  RingBarriers barriers;
};

// All up to here overlaps with the launch before.
__device__ __forceinline__ Work first_work(const Problem& p) {
  const Work work = p.schedule.piece(blockIdx.x / cluster_m);
  follow_previous_launch();
  return work;
}

// Orders the first `wanted` of a stage's boxes of one operand, from `corner`, whose `col` runs
// along K. `sharers` blocks need the same ones, and each fetches its part of them for all.
template <bool k_major, int sharers, int count>
__device__ __forceinline__ void load_boxes(Box (&boxes)[count], int wanted, Barrier& full,
                                           const TensorMap& map, BoxCorner corner) {
  static_assert(count % sharers == 0);
#pragma unroll
  for (int first = 0; first < count; first += sharers) {
    const int i = first + blockIdx.x % sharers, k0 = corner.col, across = corner.row + i * box_side;
    if (i >= wanted) return;
    const BoxCorner from = {k_major ? k0 : across, k_major ? across : k0, corner.matrix};
    if constexpr (sharers > 1) multicast_box(&boxes[i], map, from, full, (1 << sharers) - 1);
    else load_box(&boxes[i], map, from, full);
  }
}

__device__ __forceinline__ void produce(const Problem& p, Ring<cluster_m>& ring) {
  Work work = first_work(p);
  const Product& product = p.product;
  // Every other tile goes through K backwards, and so begins with what L2 has just seen.
  for (bool backwards = false; p.schedule.has(work); backwards ^= true) {
    const BoxCorner& at = work.corner;
    // Boxes wholly outside C are left out: what they add up to is never stored.
    const int a_boxes = min(boxes_down, int(cdiv(max(product.m - at.row, 0), box_side)));
    const int b_boxes = min(boxes_across, int(cdiv(product.n - at.col, box_side)));
#pragma unroll(is_short_stage ? 4 : 1)
    for (int i = 0; i < work.stage_count; ++i) {
      const int k0 = (work.first_stage + (backwards ? work.stage_count - 1 - i : i)) * tile_k;
      ring.fill([&](Stage& stage, Barrier& full) {
        arrive_expecting(full, (a_boxes + b_boxes) * sizeof(Box));
        load_boxes<a_k_major, 1>(stage.a, a_boxes, full, product.a_map,
                                 {k0, at.row, at.matrix * p.a_is_stack});
        load_boxes<b_k_major, cluster_m>(stage.b, b_boxes, full, product.b_map,
                                         {k0, at.col, at.matrix * p.b_is_stack});
      });
    }
    work = p.schedule.after(work);
  }
}

__device__ __forceinline__ void consume(const Problem& p, Ring<cluster_m>& ring, Staging& staging,
                                        unsigned warp) {
  Work work = first_work(p);
  HeldResults results{p.product, staging};
  Sums acc = {};
  for (Work next; p.schedule.has(work); work = next) {
    ring.start<a_k_major, b_k_major>(acc, warp, work.stage_count, [&](int i) {
      if (i % store_every == store_every - 1) results.store_next();
    });
    results.store_rest();
    next = p.schedule.after(work);  // while the last stage is being multiplied
    ring.finish(acc, work.stage_count);

    BoxCorner corner = work.corner;
    corner.row += warp * mma_m;
    if (corner.row >= p.product.m) continue;
    if (work.piece < p.schedule.whole_tiles) {
      results.take(acc, corner);
      continue;
    }
    float4* mine = p.schedule.partial_sums_of(work.piece, blockIdx.x % cluster_m) + threadIdx.x;
#pragma unroll
    for (int j = 0; j < fragments; ++j)
      if (corner.col + j * mma_n < p.product.n)
        mine[j * multiplying_threads] = {acc[4 * j], acc[4 * j + 1], acc[4 * j + 2],
                                         acc[4 * j + 3]};
  }
  results.finish();
}

__device__ __forceinline__ void multiply_tiles(const Problem& p) {
  extern __shared__ __align__(1024) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  const unsigned warp = warp_index();
  if (warp == multiplying_warps && elect_one()) {
    if (p.product.k) prefetch_map(p.product.a_map), prefetch_map(p.product.b_map);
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

extern "C" __global__ void __launch_bounds__(pad_threads) pad(const __grid_constant__ Problem p) {
  follow_previous_launch();
  const bool of_a = blockIdx.x < p.a_padding.blocks;
  pad_run(of_a ? p.a_padding : p.b_padding, of_a ? blockIdx.x : blockIdx.x - p.a_padding.blocks);
}

// Two entries, because clusters of one block are placed on the SMs worse than plain blocks are.
extern "C" __global__ void __launch_bounds__(threads, 1)
multiply(const __grid_constant__ Problem p) {
  if constexpr (cluster_m == 1) multiply_tiles(p);
}

extern "C" __global__ void __launch_bounds__(threads, 1) __cluster_dims__(cluster_m)
multiply_in_clusters(const __grid_constant__ Problem p) {
  if constexpr (cluster_m > 1) multiply_tiles(p);
}

// A block adds up one column of fragments: each thread the four sums of its twin in `multiply`.
extern "C" __global__ void __launch_bounds__(multiplying_threads)
reduce(const __grid_constant__ Problem p) {
  const Product& product = p.product;
  const Schedule& schedule = p.schedule;
  const unsigned fragment = blockIdx.x % fragments, block = blockIdx.x / fragments % cluster_m;
  const unsigned tile = schedule.whole_tiles + blockIdx.x / fragments / cluster_m;
  const unsigned tiles = schedule.split_tiles, lane = threadIdx.x % 32;
  BoxCorner at = schedule.corner(tile, block);
  at.row += threadIdx.x / 32 * mma_m + lane / 4, at.col += fragment * mma_n + lane % 4 * 2;
  const unsigned place = fragment * multiplying_threads + threadIdx.x;
  follow_previous_launch();
  if (at.row >= product.m || at.col >= product.n) return;

  float sums[4] = {};
  constexpr int in_flight = 8;
  for (unsigned first = 0; first < schedule.splits; first += in_flight) {
    float4 parts[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      if (first + i < schedule.splits)
        parts[i] = schedule.partial_sums_of(tile + (first + i) * tiles, block)[place];
#pragma unroll
    for (const float4& part : parts)
      sums[0] += part.x, sums[1] += part.y, sums[2] += part.z, sums[3] += part.w;
  }
#pragma unroll
  for (int v = 0; v < 4; ++v) {
    const BoxCorner mine = {at.col + v % 2, at.row + v / 2 * 8, at.matrix};
    if (mine.row >= product.m || mine.col >= product.n) continue;
    Half& c = *product.c_at(mine);
    const float old = product.beta == 0.0f ? 0.0f : to_floats<Half>(c.bits).x;
    c.bits = to_halves<Half>(product.alpha * sums[v] + product.beta * old, 0.0f);
  }
}
