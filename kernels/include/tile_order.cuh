// The order in which blocks take the tiles of C.
#pragma once

struct TilePlace {
  unsigned row, col;  // in tiles
};

// Tiles are numbered down bands of `band` rows, so that those in flight together form a squarish
// region of C, and find each other's rows of A and columns of B in L2. Every other band runs
// right to left, and so begins with the columns that L2 has just seen.
template <unsigned band>
__device__ __forceinline__ TilePlace place_in_bands(unsigned tile, unsigned down, unsigned across) {
  const unsigned bands_above = tile / (across * band), top = bands_above * band;
  const unsigned within = tile - top * across, height = min(down - top, band);
  const unsigned col = within / height;
  return {top + within % height, bands_above % 2 ? across - 1 - col : col};
}
