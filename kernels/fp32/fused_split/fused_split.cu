// Rung 10, fused_split: FP32 is split on its way to the tensor cores, not in a pass of its own.
//
//   loader      global -> shared, still in FP32      Rung 9 reads A and B, writes their halves, and
//   splitter    B: FP32 -> halves, where it landed   reads those again. Here a row of A gets a
//   consumers   A: FP32 -> halves, in registers;     scale for each 64 of K, so it can be split
//               wgmma; sums += part / scale          with no knowledge of the rest.
//
// One block stays on each SM and takes piece after piece. Its two consumer warpgroups have 64 rows
// each and take turns on the tensor cores, so that one splits and adds while the other multiplies.
// docs/ladders.md derives the error bound and the guard. A call is these launches:
//
//   pack        if many tiles share B: splits it once, and `multiply` then has no splitter
//   multiply    in FP16
//   multiply    if the product is large: what FP16's guard left open, which is usually nothing.
//               Single outputs are summed again in FP32, and whole tiles in BF16
//   reduce      with split-K: adds up the splits
#include "epilogue.cuh"
#include "lists.cuh"
#include "pack.cuh"
#include "producers.cuh"
#include "reduce.cuh"

constexpr int threads = consumers + (b_is_packed ? 1 : 2) * warpgroup;

// An SM's registers, shared out among the warpgroups.
constexpr int loader_registers = tile_n == (b_is_packed ? 256 : 128) ? 24 : 40;
constexpr int splitter_registers = b_is_packed ? 0 : tile_n < 128 ? 120 : 104;
constexpr int consumer_registers = (512 - loader_registers - splitter_registers) / 16 * 8;

// Tensor cores truncate, so they get only one chunk's sum, from zero and small terms first.
// A product of parts i and j is kept if i + j < parts: the others are below FP32's rounding.
__device__ __forceinline__ void start_mmas(float (&part)[mma_n / 2], const Fragments& a,
                                           const Panel& b, int strip) {
  const auto first = b.describe() + strip * mma_n;
  begin_wgmma();
#pragma unroll
  for (int smallness = parts - 1; smallness >= 0; --smallness)
#pragma unroll
    for (int i = 0; i <= smallness; ++i)
#pragma unroll
      for (int step = 0; step < steps; ++step)
        wgmma_from_registers<Tier::Half>(part, a.pairs[i][step],
                                         first + b.offset(smallness - i, step),
                                         smallness < parts - 1 || i > 0 || step > 0);
  commit_wgmma();
}

__device__ __forceinline__ void consume(const Problem& p, Shared& shared, int warp) {
  const int group = warp / 4;
  Cursor<a_slots> a;
  Cursor<b_slots> b;
  Rows rows = {shared.rows[warp]};
  Sums sums;
  if (group == 1) pass(turns, consumers);

  auto begin = [&] { sums = {}, rows.begin(); };
  auto step = [&](const Piece& piece, int chunk, bool is_last) {
    EntriesOfRow entries[2];
    a.wait_until_full(shared.a_full);
    Fragments::read(entries, shared.a[a.slot], warp);
    const Fragments fragments(entries);
    rows.see(p, entries, chunk);
    arrive(shared.a_free[a.slot]);
    a.advance();

    // The tile is multiplied in strips, and each is added up while the next one runs.
    constexpr int strips = tile_n / mma_n;
    const Panel& panel = shared.b[b.slot].panel;
    float part[2][mma_n / 2];
    b.wait_until_full(shared.b_full);
    const bool has_ratios = panel.has_ratios();
    wait_at(turns + group, consumers);
#pragma unroll
    for (int strip = 0; strip < strips; ++strip) {
      start_mmas(part[strip % 2], fragments, panel, strip);
      if (strip == strips - 1) pass(turns + 1 - group, consumers);
      if (strip > 0) sums.promote<1>(strip - 1, part[(strip - 1) % 2], fragments);
      else if (__any_sync(~0u, has_ratios)) sums.rescale(panel.ratios);
    }
    wait_for_wgmma_groups<0>();
    if (!is_last) arrive(shared.b_free[b.slot]);  // the epilogue needs the last one's notes
    b.advance();
    sums.promote<0>(strips - 1, part[(strips - 1) % 2], fragments);
  };
  auto end = [&](const Piece& piece, unsigned index) {
    const Panel& last = shared.b[b.slot_before()].panel;
    const unsigned open =
        finish(p, piece, warp, sums, rows, last, shared.staging[warp], shared.left[warp].listed);
    arrive(shared.b_free[b.slot_before()]);
    if (tier > 0 || !p.has_next_tier) return;
    leave_open(p, piece, warp, open);
    if (!open || !elect_one()) return;
    shared.left[warp].gave_up = true;
    atomicMin(&shared.gave_up_after, index);
  };
  unsigned index = walk(p, shared, begin, step, end);
  if (tier == 0 && p.has_next_tier) {
    for (; index < p.all_pieces(); index += gridDim.x)
      leave_open(p, Piece::numbered(p, index), warp, ~0u);
    __syncwarp();
    if (elect_one()) p.left[blockIdx.x * consumer_warps + warp] = shared.left[warp];
  }
}

extern "C" __global__ void __launch_bounds__(threads, 1)
multiply(const __grid_constant__ Problem p) {
  extern __shared__ __align__(1024) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  if (threadIdx.x == 0) shared.init();
  if (threadIdx.x == 32 && BoxesOfA::by_tma) prefetch_map(p.a_map);
  if (threadIdx.x == 64 && BoxesOfB::by_tma && !b_is_packed) prefetch_map(p.b_maps[tier]);
  __syncthreads();
  follow_previous_launch();
  if constexpr (tier > 0) {
    if (!__syncthreads_or(has_work(p))) return;
    const bool redoes_all = lists_are_too_long(p);
    if (threadIdx.x == 0) shared.redoes_all = redoes_all;
    __syncthreads();
    if (!redoes_all) repair_listed(p);
  }

  // Through a shuffle, so that the compiler knows it to be the same in every lane.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp < consumer_warps) {
    grow_registers<consumer_registers>();
    consume(p, shared, warp);
  } else if (warp < consumer_warps + 4) {
    shrink_registers<loader_registers>();
    if (warp % 4 < loader_warps) load(p, shared, warp % 4);
  } else if constexpr (!b_is_packed) {
    shrink_registers<splitter_registers>();
    if (warp % 4 < splitters / 32) split_b(p, shared, warp % 4);
  }
}

extern "C" __global__ void __launch_bounds__(32 * pack_warps, 2)
pack(const __grid_constant__ Problem p) {
  extern __shared__ __align__(1024) char bytes[];
  if constexpr (b_is_packed) pack_columns(p, *reinterpret_cast<Packing*>(bytes));
}

extern "C" __global__ void __launch_bounds__(reduce_threads)
reduce(const __grid_constant__ Problem p) {
  add_splits(p);
}
