// Runs one product: sizes and launch shape from the command line, A, B and C from standard input.
// Each matrix is an allocation of its exact size, so that one float too far is an error.
#include "cuda_on_host.h"
#include KERNEL_SOURCE

static float* read_matrix(long long elements, int offset) {
  float* matrix = static_cast<float*>(std::malloc((elements + offset) * sizeof(float))) + offset;
  if (std::fread(matrix, sizeof(float), elements, stdin) != size_t(elements)) std::exit(2);
  return matrix;
}

int main(int, char** words) {
  auto next = [&] { return std::atof(*++words); };
  const long long m = next(), n = next(), k = next();
  const float alpha = next(), beta = next();
  const int offset = next();
  Dim3 grid, block;
  for (Dim3* size : {&grid, &block}) size->x = next(), size->y = next(), size->z = next();

  const float* a = read_matrix(m * k, offset);
  const float* b = read_matrix(k * n, offset);
  float* c = read_matrix(m * n, offset);
  host::launch(grid, block, [=] { KERNEL_ENTRIES(m, n, k, alpha, a, b, beta, c); });
  std::fwrite(c, sizeof(float), m * n, stdout);
}
