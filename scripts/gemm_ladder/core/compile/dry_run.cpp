// Runs a `call` with no card, and prints each launch that it would make: the kernel, its threads
// and its dynamic shared memory. The linker's --wrap puts these in place of the runtime's own.
#include <cstdio>
#include <cstdlib>
#include <map>

struct Dim {
  unsigned x, y, z;
};

struct Configuration {  // the start of a cudaLaunchConfig_t
  Dim grid, block;
  size_t shared_bytes;
  void* stream;
};

static Configuration pushed;

static const char*& name_of(const void* kernel) {
  static std::map<const void*, const char*> names;
  return names[kernel];
}

static int launch(const void* kernel, Dim block, size_t shared_bytes) {
  std::printf("\nlaunch %s %u %zu\n", name_of(kernel), block.x * block.y * block.z, shared_bytes);
  std::fflush(stdout);
  return 0;
}

extern "C" {
const char* gemm_ladder_call(int, int, int, double, void*, void*, double, void*, void*);

void __wrap___cudaRegisterFunction(void**, const char* kernel, char*, const char* name) {
  name_of(kernel) = name;
}

int __wrap___cudaPushCallConfiguration(Dim grid, Dim block, size_t shared_bytes, void* stream) {
  pushed = {grid, block, shared_bytes, stream};
  return 0;
}

int __wrap___cudaPopCallConfiguration(Dim* grid, Dim* block, size_t* shared_bytes, void** stream) {
  *grid = pushed.grid, *block = pushed.block;
  *shared_bytes = pushed.shared_bytes, *stream = pushed.stream;
  return 0;
}

int __wrap___cudaGetKernel(const void** handle, const void* kernel) {
  *handle = kernel;
  return 0;
}

int __wrap___cudaLaunchKernel(const void* kernel, Dim, Dim block, void**, size_t shared_bytes) {
  return launch(kernel, block, shared_bytes);
}

int __wrap_cudaLaunchKernel(const void* kernel, Dim, Dim block, void**, size_t shared_bytes) {
  return launch(kernel, block, shared_bytes);
}

int __wrap_cudaLaunchKernelExC(const Configuration* configuration, const void* kernel) {
  return launch(kernel, configuration->block, configuration->shared_bytes);
}

int __wrap_cudaFuncSetAttribute() { return 0; }
int __wrap_cudaGetLastError() { return 0; }
int __wrap_cudaPeekAtLastError() { return 0; }

int __wrap_main(int, char** sizes) {
  gemm_ladder_call(std::atoi(sizes[1]), std::atoi(sizes[2]), std::atoi(sizes[3]), 1, nullptr,
                   nullptr, 0, nullptr, nullptr);
  return 0;
}
}
