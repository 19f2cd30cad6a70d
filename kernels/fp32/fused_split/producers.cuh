// The warpgroups that feed the consumers: the loader and, unless B has been packed, the splitter.
#pragma once
#include "pipeline.cuh"

// One warp will do if TMA moves everything.
constexpr int loader_warps = BoxesOfA::by_tma && (b_is_packed || BoxesOfB::by_tma) ? 1 : 4;

__device__ __forceinline__ void load(const Problem& p, Shared& shared, int warp) {
  Cursor<a_slots> a;
  Cursor<b_slots> b;
  walk(p, shared, [] {}, [&](const Piece& piece, int chunk, bool is_last) {
    a.wait_until_free(shared.a_free);
    shared.a[a.slot].load(p.a, p.a_map, piece.matrix, piece.row, chunk, warp,
                          shared.a_full[a.slot]);
    a.advance();
    b.wait_until_free(shared.b_free);
    SlotOfB& slot = shared.b[b.slot];
    if constexpr (!b_is_packed) {
      slot.boxes.load(p.b, p.b_maps[tier], piece.matrix, piece.col, chunk, warp,
                      shared.b_landed[b.slot]);
    } else if (warp == 0 && elect_one()) {
      const int bytes = sizeof(Panel) - (is_last ? 0 : sizeof(Panel::notes));
      arrive_expecting(shared.b_full[b.slot], bytes);
      copy_bulk(&slot, packed_panel(p, piece.matrix, piece.col, chunk), bytes,
                shared.b_full[b.slot]);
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
    arrive(shared.b_full[b.slot]);
    b.advance();
  });
}
