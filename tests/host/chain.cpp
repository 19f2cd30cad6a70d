// Runs the launches that a strided launcher plans. Standard input holds their struct, then the
// buffers that it is to point to, and then the launches. C is written out.
// Each buffer is an allocation of its exact size, so that one float too far is an error.
#include "cuda_on_host.h"
inline float* dynamic_shared;
#include KERNEL_SOURCE

static void read(void* to, size_t bytes) {
  if (bytes && std::fread(to, bytes, 1, stdin) != 1) std::exit(2);
}

static long long number() {
  long long value;
  return read(&value, sizeof value), value;
}

int main() {
  Problem problem;
  read(&problem, sizeof problem);
  const bool in_place = problem.c0 == problem.c;
  size_t c_bytes = 0;
  for (const void* field : {(void*)&problem.a, (void*)&problem.b, (void*)&problem.c,
                            (void*)&problem.c0, (void*)&problem.workspace}) {
    const size_t misalignment = number(), bytes = number();
    char* buffer = static_cast<char*>(std::malloc(misalignment + bytes)) + misalignment;
    read(buffer, bytes);
    *(char**)field = buffer;
    if (field == &problem.c) c_bytes = bytes;
  }
  if (in_place) problem.c0 = problem.c;
  void (*entries[])(Problem) = {KERNEL_ENTRIES};
  for (long long launches = number(); launches > 0; --launches) {
    const auto entry = entries[number()];
    const unsigned blocks = number(), threads = number();
    dynamic_shared = static_cast<float*>(std::malloc(number()));
    host::launch({blocks}, {threads}, [=] { entry(problem); });
  }
  std::fwrite(problem.c, c_bytes, 1, stdout);
}
