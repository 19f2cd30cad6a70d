// Rung 10, fused_split: FP32 is split on its way to the tensor cores, not in a pass of its own.
//
//   loader      global -> shared, still in FP32      Rung 9 reads A and B, writes their halves and
//   splitter    B: FP32 -> halves, where it landed   reads those again. Here each 64 of K of a row
//   consumers   A: FP32 -> halves, in registers;     or column gets a scale of its own, so nothing
//               wgmma; sums += part x the scales     need be known beforehand.
//
// One block stays on each SM and takes piece after piece. Its two consumer warpgroups have 64 rows
// each and take turns on the tensor cores, so that one splits and adds while the other multiplies.
// docs/ladders.md derives the error bound and the guard. A call is these launches:
//
//   pack        if many tiles share B: splits it once, and `multiply` then has no splitter
//   multiply    in FP16
//   multiply    if the product is large: in BF16, what FP16's guard left open; usually nothing
//   reduce      with split-K: adds up the splits
#include "epilogue.cuh"
#include "pack.cuh"
#include "pipeline.cuh"

constexpr int consumers = 2 * warpgroup;
constexpr int threads = consumers + (b_is_packed ? 1 : 2) * warpgroup;

// An SM's registers, shared out among the warpgroups.
constexpr int loader_registers = tile_n == 256 ? 24 : tile_n == 128 && !b_is_packed ? 24 : 40;
constexpr int splitter_registers = b_is_packed ? 0 : tile_n < 128 ? 120 : 104;
constexpr int consumer_registers = (512 - loader_registers - splitter_registers) / 16 * 8;

enum NamedBarrier { turns = 1, among_splitters = turns + 2 };

__device__ __forceinline__ void load(const Problem& p, Shared& shared, int warp) {
  Cursor<a_slots> a;
  Cursor<b_slots> b;
  walk(p, shared, [] {}, [&](const Piece& piece, int chunk, bool is_last) {
    a.wait_until_free(shared.a_free);
    shared.a[a.slot].load(p.a, p.a_map, piece.matrix, piece.row, chunk, warp, shared.a_full[a.slot]);
    a.advance();
    b.wait_until_free(shared.b_free);
    SlotOfB& slot = shared.b[b.slot];
    if constexpr (!b_is_packed) {
      slot.boxes.load(p.b, p.b_maps[tier], piece.matrix, piece.col, chunk, warp, shared.b_landed[b.slot]);
    } else if (warp == 0 && elect_one()) {
      const int bytes = sizeof(Panel) - (is_last ? 0 : sizeof(Panel::notes));
      arrive_expecting(shared.b_full[b.slot], bytes);
      copy_bulk(&slot, packed_panel(p, piece.matrix, piece.col, chunk), bytes, shared.b_full[b.slot]);
    }
    b.advance();
  });
  commit_copies();
  wait_for_copies<0>();
}

__device__ __forceinline__ void split_b(const Problem& p, Shared& shared, int warp) {
  constexpr int count = chunk_k / col_sharers;
  const int sharer = col_sharers == 1 ? 0 : warp / (tile_n / 32);
  Cursor<b_slots> b;
  Column<count> column;
  unsigned parity = 0;
  walk(p, shared, [&] { column = {}; }, [&](const Piece& piece, int chunk, bool is_last) {
    const unsigned col = from_here_on((warp - sharer * (tile_n / 32)) * 32 + col_of_lane());
    SlotOfB& slot = shared.b[b.slot];
    b.wait_until_full(shared.b_landed);
    column.read(slot.boxes, col, sharer * count);
    int top = column.entries.most;
    auto& tops = shared.col_tops[parity ^= 1];
    if (col_sharers > 1) tops[sharer][col] = top;
    wait_at(among_splitters, splitters);  // and all have read what the panel will overwrite
    for (int other = 1; other < col_sharers; ++other) top = max(top, tops[sharer ^ other][col]);
    column.write(p, slot.panel, col, chunk, sharer * count, column.make_room_for(top));
    if (is_last) {
      if (sharer > 0) shared.col_lines[sharer][col] = column.line;
      if (col_sharers > 1) wait_at(among_splitters, splitters);
      if (sharer == 0) column.write_notes(slot.panel, col, shared.col_lines, col);
    }
    publish_writes();
    hand_over(shared.b_full[b.slot]);
    b.advance();
  });
}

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
    rows.see(p, entries, chunk);
    hand_over(shared.a_free[a.slot]);
    a.advance();
    const Fragments fragments(entries);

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
    if (!is_last) hand_over(shared.b_free[b.slot]);  // the epilogue needs the last one's notes
    b.advance();
    sums.promote<0>(strips - 1, part[(strips - 1) % 2], fragments);
  };
  auto end = [&](const Piece& piece, unsigned index) {
    const Panel& last = shared.b[b.slot_before()].panel;
    const unsigned open = finish(p, piece, warp, sums, rows, last, shared.staging[warp]);
    hand_over(shared.b_free[b.slot_before()]);
    if (tier > 0 || !p.has_next_tier) return;
    leave_open(p, piece, warp, open);
    if (open && elect_one()) atomicMin(&shared.gave_up_after, index);
  };
  for (unsigned index = walk(p, shared, begin, step, end); index < p.all_pieces(); index += gridDim.x)
    leave_open(p, Piece(p, index), warp, ~0u);
}

constexpr bool loads_by_tma = BoxesOfA::by_tma && (b_is_packed || BoxesOfB::by_tma);

extern "C" __global__ void __launch_bounds__(threads, 1) multiply(const __grid_constant__ Problem p) {
  extern __shared__ __align__(1024) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  if (threadIdx.x == 0) shared.init();
  if (threadIdx.x == 32 && BoxesOfA::by_tma) prefetch_map(p.a_map);
  if (threadIdx.x == 64 && BoxesOfB::by_tma && !b_is_packed) prefetch_map(p.b_maps[tier]);
  __syncthreads();
  follow_previous_launch();
  if constexpr (tier > 0) {
    bool has_work = false;
    for (unsigned i = blockIdx.x + threadIdx.x * gridDim.x; i < p.all_pieces(); i += threads * gridDim.x)
      has_work |= Piece(p, i).is_open(p);
    if (!__syncthreads_or(has_work)) return;
  }

  // Through a shuffle, so that the compiler knows it to be the same in every lane.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp < consumer_warps) {
    grow_registers<consumer_registers>();
    consume(p, shared, warp);
  } else if (warp < consumer_warps + 4) {
    shrink_registers<loader_registers>();
    if (!loads_by_tma || warp == consumer_warps) load(p, shared, warp % 4);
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

constexpr int reduce_threads = 256;

// The splits lie as the caller's C does, with rows of whole float4s. Every output's are added in
// the same order, so equal rows stay equal.
extern "C" __global__ void __launch_bounds__(reduce_threads)
reduce(const __grid_constant__ Problem p) {
  __shared__ float4 of_threads[reduce_threads];
  const unsigned rows = is_swapped ? p.n : p.m, cols = is_swapped ? p.m : p.n;
  const unsigned across = cdiv(cols, 4), count = p.batch * rows * across;
  const unsigned width = reduce_threads / p.sharers, place = blockIdx.x * width + threadIdx.x % width;
  const int matrix = place / across / rows, row = place / across % rows, col = place % across * 4;
  follow_previous_launch();

  float4 sum = {};
  auto add = [&](float4 x) { sum.x += x.x, sum.y += x.y, sum.z += x.z, sum.w += x.w; };
  if (place < count)
#pragma unroll 8
    for (int split = threadIdx.x / width; split < p.splits; split += p.sharers)
      add(reinterpret_cast<const float4*>(p.out.c + split * p.out.split_stride)[place]);
  of_threads[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x >= width || place >= count) return;
  for (int other = threadIdx.x + width; other < reduce_threads; other += width)
    add(of_threads[other]);

  const Output& out = p.reduced;
  float* c = out.c + out.strides.to(matrix, row, col);
  const float* c0 = out.c0 + out.c0_strides.to(matrix, row, col);
  float results[4] = {sum.x, sum.y, sum.z, sum.w};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    results[i] *= out.alpha.x;
    if (out.reads_c0() && col + i < cols) results[i] += out.beta.x * c0[i];
  }
#pragma unroll
  for (int i = 0; i < 4; ++i)
    if (col + i < cols) c[i] = results[i];
}
