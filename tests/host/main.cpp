// Runs one product: sizes and launch shape from the command line, A, B and C from standard input.
#include "arrays.h"
#include "cuda_on_host.h"
#include KERNEL_SOURCE

int main(int, char** words) {
  auto next = [&] { return std::atof(*++words); };
  const long long m = next(), n = next(), k = next();
  const double alpha = next(), beta = next();
  const int offset = next();
  Dim3 grid, block;
  for (Dim3* size : {&grid, &block}) size->x = next(), size->y = next(), size->z = next();

  const HostArray a(m * k, offset), b(k * n, offset), c(m * n, offset);
  host::launch(grid, block, [=] { KERNEL_ENTRIES(m, n, k, alpha, a, b, beta, c); });
  c.write();
}
