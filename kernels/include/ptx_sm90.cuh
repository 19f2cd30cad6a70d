// Hopper's own instructions: barriers that count bytes, TMA, and wgmma.
#pragma once
#include "ptx_warp.cuh"

// An mbarrier lives in shared memory. Its phase ends when all its arrivals and bytes are in.
using Barrier = unsigned long long;

__device__ __forceinline__ void init_barrier(Barrier& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
               :: "r"(shared_address(&barrier)), "r"(arrivals) : "memory");
}

// Makes new barriers visible to TMA.
__device__ __forceinline__ void publish_barriers() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ __forceinline__ void arrive(Barrier& barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];"
               :: "r"(shared_address(&barrier)) : "memory");
}

__device__ __forceinline__ void arrive_expecting(Barrier& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :: "r"(shared_address(&barrier)), "r"(bytes) : "memory");
}

__device__ __forceinline__ void wait_for_phase(Barrier& barrier, unsigned parity) {
  asm volatile("{ .reg .pred done;"
               "  AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
               "  @!done bra AGAIN; }"
               :: "r"(shared_address(&barrier)), "r"(parity) : "memory");
}

// TMA moves contiguous bytes to shared memory, and counts them in at the barrier.
__device__ __forceinline__ void copy_bulk(void* to, const void* from, int bytes, Barrier& barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
               "  [%0], [%1], %2, [%3];"
               :: "r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(&barrier))
               : "memory");
}

// What TMA knows of a stack of matrices: its address, sizes and strides, and the box
// that one copy moves. The driver encodes it. Outside the matrix, loads give zeros and stores
// are dropped.
struct __align__(64) TensorMap {
  unsigned long long opaque[16];
};

// Where a box begins.
struct BoxCorner {
  int col, row, matrix;
};

__device__ __forceinline__ void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

__device__ __forceinline__ void load_box(void* to, const TensorMap& map, BoxCorner from,
                                         Barrier& barrier) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
               "  [%0], [%1, {%2, %3, %4}], [%5];"
               :: "r"(shared_address(to)), "l"(&map), "r"(from.col), "r"(from.row),
                  "r"(from.matrix), "r"(shared_address(&barrier))
               : "memory");
}

// One read of L2 lands at the same place in each block of the cluster whose bit is set in
// `blocks`, and is counted in at each one's barrier.
__device__ __forceinline__ void multicast_box(void* to, const TensorMap& map, BoxCorner from,
                                              Barrier& barrier, unsigned short blocks) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
               ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;"
               :: "r"(shared_address(to)), "l"(&map), "r"(from.col), "r"(from.row),
                  "r"(from.matrix), "r"(shared_address(&barrier)), "h"(blocks)
               : "memory");
}

// Makes this thread's writes to shared memory visible to TMA.
__device__ __forceinline__ void publish_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ __forceinline__ void store_box(const TensorMap& map, BoxCorner to, const void* from) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
               "cp.async.bulk.commit_group;"
               :: "l"(&map), "r"(to.col), "r"(to.row), "r"(to.matrix), "r"(shared_address(from))
               : "memory");
}

// Waits until all but this thread's last `pending` stores have read their shared memory.
template <int pending>
__device__ __forceinline__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory");
}

// The reverse of load_matrices.
__device__ __forceinline__ void store_matrices(unsigned row_address, const unsigned (&from)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               :: "r"(row_address), "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])
               : "memory");
}

// True in one lane of a warp. Unlike `lane == 0`, it tells the compiler that only one goes on.
__device__ __forceinline__ bool elect_one() {
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.b32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected;
}

// Arrives at this barrier's twin in a block of the cluster.
__device__ __forceinline__ void arrive_in_block(Barrier& barrier, unsigned block) {
  asm volatile("{ .reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
               "  mbarrier.arrive.shared::cluster.b64 _, [twin]; }"
               :: "r"(shared_address(&barrier)), "r"(block) : "memory");
}

// All threads of a cluster meet. Of their writes, it orders only the setting up of barriers.
__device__ __forceinline__ void sync_cluster() {
  asm volatile("fence.mbarrier_init.release.cluster;"
               "barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// Named barriers, on which only some of a block's threads meet.
__device__ __forceinline__ void wait_at(int name, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

__device__ __forceinline__ void pass(int name, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

// A warpgroup gives registers back to its block, or takes them.
template <int registers>
__device__ __forceinline__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(registers));
}

template <int registers>
__device__ __forceinline__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(registers));
}

// Tells wgmma where a matrix's 8 x 8 core matrices lie, with no swizzle.
__device__ __forceinline__ unsigned long long describe_matrix(unsigned address, int bytes_along_k,
                                                              int bytes_along_lines) {
  using Bits = unsigned long long;
  return Bits(address % 0x40000 / 16) | Bits(bytes_along_k / 16) << 16 |
         Bits(bytes_along_lines / 16) << 32;
}

// The same for rows of 128 bytes, swizzled as TMA does it. Eight rows lie together;
// `box_bytes` leads to the next 64 columns, and matters only where the rows run across K.
__device__ __forceinline__ unsigned long long describe_swizzled(unsigned address, int box_bytes) {
  return describe_matrix(address, box_bytes, 8 * 128) | 1ull << 62;
}

__device__ __forceinline__ void begin_wgmma() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void commit_wgmma() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until all but the last `pending` groups are done.
template <int pending>
__device__ __forceinline__ void wait_for_wgmma_groups() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

// The empty statements keep the compiler from reading `d` before the wait.
template <int sums>
__device__ __forceinline__ void wait_for_wgmma(float (&d)[sums]) {
  wait_for_wgmma_groups<0>();
#pragma unroll
  for (float& value : d) asm volatile("" : "+f"(value)::"memory");
}

// wgmma names every register of its sums, so each width needs a list of its own.
#define SUMS_64 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15" \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SUMS_128 SUMS_64 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define SUMS_192 SUMS_128 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define SUMS_256 SUMS_192 \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define D_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define D_16(i) D_4(i), D_4(i + 4), D_4(i + 8), D_4(i + 12)
#define D_64 D_16(0), D_16(16)
#define D_128 D_64, D_16(32), D_16(48)
#define D_192 D_128, D_16(64), D_16(80)
#define D_256 D_192, D_16(96), D_16(112)

// A warpgroup starts d = a b, or d += a b, with a 64 x 16 in registers and b 16 x 128 in shared.
__device__ __forceinline__ void wgmma(float (&d)[64], const unsigned (&a)[4], unsigned long long b,
                                      bool accumulate) {
  asm volatile("{ .reg .pred accumulate; setp.ne.b32 accumulate, %69, 0;"
               "  wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" SUMS_128 "},"
               "  {%64, %65, %66, %67}, %68, accumulate, 1, 1, 0; }"
               : D_128
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int(accumulate)));
}

#define WGMMA_OF(type, n, operands, add, majors)                                               \
  asm volatile("{ .reg .pred accumulate; setp.ne.b32 accumulate, " add ", 0;"                  \
               "  wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type               \
               "  {" SUMS_##n "}, " operands ", accumulate, 1, 1, " majors "; }"               \
               : D_##n                                                                         \
               : "l"(a), "l"(b), "r"(int(accumulate)), "n"(int(!a_k_major)), "n"(int(!b_k_major)))
#define WGMMA(n, ...)                                              \
  if constexpr (2 * sums == n) {                                   \
    if constexpr (Half::is_bf16) WGMMA_OF("bf16", n, __VA_ARGS__); \
    else WGMMA_OF("f16", n, __VA_ARGS__);                          \
  }

// The same with both in shared memory, and b 16 x (2 * sums). An operand is K-major if its rows
// in memory run along K, as those of a row-major A do and those of a row-major B do not.
template <class Half, bool a_k_major, bool b_k_major, int sums>
__device__ __forceinline__ void wgmma(float (&d)[sums], unsigned long long a, unsigned long long b,
                                      bool accumulate) {
  static_assert(sums % 32 == 0 && sums <= 128, "b has 64, 128, 192 or 256 columns");
  WGMMA(64, "%32, %33", "%34", "%35, %36")
  WGMMA(128, "%64, %65", "%66", "%67, %68")
  WGMMA(192, "%96, %97", "%98", "%99, %100")
  WGMMA(256, "%128, %129", "%130", "%131, %132")
}
