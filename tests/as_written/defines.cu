// A tiled product whose tile is a macro with a default. It is right at any size.
#ifndef TILE
#define TILE 4
#endif

__global__ void tiled(int m, int n, int k, const float* a, const float* b, float* c) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  float acc = 0.0f;
  for (int start = 0; start < k; start += TILE) {
    a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0.0f;
    b_tile[y][x] = start + y < k && col < n ? b[(start + y) * n + col] : 0.0f;
    __syncthreads();
    for (int step = 0; step < TILE; ++step) acc += a_tile[y][step] * b_tile[step][x];
    __syncthreads();
  }
  if (row < m && col < n) c[row * n + col] = acc;
}

void run_tiled(int m, int n, int k, const float* a, const float* b, float* c, cudaStream_t stream) {
  const dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
  tiled<<<grid, dim3(TILE, TILE), 0, stream>>>(m, n, k, a, b, c);
}
