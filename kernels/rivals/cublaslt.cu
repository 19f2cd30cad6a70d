// cuBLAS runs the first algorithm that its heuristic names. This times all that the heuristic
// offers, at a shape's first call, and keeps the fastest. The matrices are column-major.
#include <cublasLt.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <tuple>

constexpr int most_candidates = 32;
constexpr size_t workspace_bytes = 64 << 20;

template <typename Status>
void require(Status status, const char* what) {
  if (!status) return;
  std::fprintf(stderr, "cublaslt: %s failed with status %d\n", what, int(status));
  std::abort();
}

struct Library {
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t operation;
  void* workspace;

  Library() {
    require(cublasLtCreate(&handle), "creating a handle");
    require(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F), "describing");
    require(cudaMalloc(&workspace, workspace_bytes), "allocating the workspace");
  }
};

struct Plan {
  cublasLtMatrixLayout_t a, b, c;
  cublasLtMatmulAlgo_t algorithm;
};

cublasLtMatrixLayout_t layout_of(int rows, int cols) {
  cublasLtMatrixLayout_t layout;
  require(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, rows, cols, std::max(rows, 1)), "a layout");
  return layout;
}

// Keeps the stream busy while the host queues a batch, so that only the GPU's time is measured.
__global__ void delay(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

// Milliseconds a call: the least of a few batches, or of one call if that is long.
template <typename Call>
float time_of(Call call, cudaStream_t stream) {
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  float least = 1e30f;
  for (int batch = 0, calls = 1; batch < 4 && (batch == 0 || least < 5); ++batch) {
    float milliseconds;
    delay<<<1, 1, 0, stream>>>(calls * 60'000);
    cudaEventRecord(start, stream);
    for (int i = 0; i < calls; ++i) call();
    cudaEventRecord(stop, stream);
    cudaEventSynchronize(stop);
    cudaEventElapsedTime(&milliseconds, start, stop);
    least = std::min(least, milliseconds / calls);
    calls = std::clamp(int(0.5f / least), 1, 20);
  }
  cudaEventDestroy(start);
  cudaEventDestroy(stop);
  return least;
}

void best_sgemm(int m, int n, int k, float alpha, const float* a, const float* b, float beta,
                float* c, cudaStream_t stream) {
  static Library library;
  static std::map<std::tuple<int, int, int, uint32_t>, Plan> plans;
  const auto run = [&](const Plan& plan, float beta, float* c) {
    return cublasLtMatmul(library.handle, library.operation, &alpha, a, plan.a, b, plan.b, &beta, c,
                          plan.c, c, plan.c, &plan.algorithm, library.workspace, workspace_bytes,
                          stream);
  };

  const uintptr_t addresses = uintptr_t(a) | uintptr_t(b) | uintptr_t(c) | 256;
  const uint32_t alignment = addresses & -addresses;
  const auto [place, is_new] = plans.try_emplace({m, n, k, alignment});
  Plan& best = place->second;
  if (is_new) {
    cublasLtMatmulPreference_t wishes;
    require(cublasLtMatmulPreferenceCreate(&wishes), "creating a preference");
    cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                         &workspace_bytes, sizeof workspace_bytes);
    for (const auto matrix :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      cublasLtMatmulPreferenceSetAttribute(wishes, matrix, &alignment, sizeof alignment);

    Plan plan = {layout_of(m, k), layout_of(k, n), layout_of(m, n)};
    cublasLtMatmulHeuristicResult_t candidates[most_candidates];
    int found = 0;
    require(cublasLtMatmulAlgoGetHeuristic(library.handle, library.operation, plan.a, plan.b, plan.c,
                                           plan.c, wishes, most_candidates, candidates, &found),
            "the heuristic");
    cublasLtMatmulPreferenceDestroy(wishes);

    float* scratch;  // C may hold what beta needs
    require(cudaMalloc(&scratch, sizeof(float) * m * n), "allocating a result");
    float least = 1e30f;
    for (int i = 0; i < found; ++i) {
      plan.algorithm = candidates[i].algo;
      if (run(plan, 0, scratch) != CUBLAS_STATUS_SUCCESS) continue;
      const float milliseconds = time_of([&] { run(plan, 0, scratch); }, stream);
      if (milliseconds < least) least = milliseconds, best = plan;
    }
    cudaFree(scratch);
  }
  require(run(best, beta, c), "the product");
}
