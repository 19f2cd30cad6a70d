// Runs one vector operation. The data may stand for the end of a far longer vector: the blocks
// before it are then left out, which is how a CPU reaches elements past 2^31.
#include "arrays.h"
#include "cuda_on_host.h"
#include KERNEL_SOURCE

int main(int, char** words) {
  auto next = [&] { return std::atoll(*++words); };
  const long long n = next(), blocks = next(), skipped_blocks = next();
  const long long skipped = skipped_blocks * threads_x;
  const Dim3 grid{unsigned(blocks)}, block{threads_x};
  auto whole = [&](HostArray array) { return array.start -= skipped, array; };

  const HostArray x(n - skipped, next());
#ifdef MINIMUM
  const HostArray result(1, next());
  const Problem problem{n, whole(x), result};
  host::launch({}, {}, [=] { start(problem); });
  host::launch(grid, block, [=] { minimum(problem); }, skipped_blocks);
#else
  const HostArray y(n - skipped, next()), result(n - skipped, next());
  auto body = [=] { KERNEL_ENTRIES(n, whole(x), whole(y), whole(result)); };
  host::launch(grid, block, body, skipped_blocks);
#endif
  result.write();
}
