// Work that overlaps: copies that run while their thread goes on, and launches that start early.
#pragma once

// Starts a copy of one float, or of four, from global to shared memory, past the registers.
// Unless `inside`, nothing is read and zeros arrive. Cards before sm_80 copy at once instead.
template <int floats>
__device__ __forceinline__ void copy_async(void* to, const void* from, bool inside = true) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(to);
  if constexpr (floats == 4)  // only whole float4s may pass L1 by as well
    asm volatile("{ .reg .pred skip; setp.eq.b32 skip, %2, 0;"
                 "  cp.async.cg.shared.global [%0], [%1], 16, skip; }"
                 :: "r"(address), "l"(from), "r"(int(inside)) : "memory");
  else
    asm volatile("{ .reg .pred skip; setp.eq.b32 skip, %2, 0;"
                 "  cp.async.ca.shared.global [%0], [%1], 4, skip; }"
                 :: "r"(address), "l"(from), "r"(int(inside)) : "memory");
#else
  if constexpr (floats == 4)
    *static_cast<float4*>(to) = inside ? *static_cast<const float4*>(from) : float4{};
  else
    *static_cast<float*>(to) = inside ? *static_cast<const float*>(from) : 0.0f;
#endif
}

// Closes a group of copies.
__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until all but this thread's last `pending` groups have landed.
template <int pending>
__device__ __forceinline__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
}

// From Hopper on, a launch may be set up while the one before it still runs, which hides the gap
// between them. This waits for that one's results, and lets the next one be set up in turn.
__device__ __forceinline__ void follow_previous_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}
