// subtract: z = x - y in int32, wrapping on overflow. include/elementwise.cuh has the loop.
#include "elementwise.cuh"

extern "C" __global__ void __launch_bounds__(threads_x)
subtract(Index n, const unsigned* x, const unsigned* y, unsigned* z) {
  elementwise(n, x, y, z, [](unsigned p, unsigned q) { return p - q; });
}
