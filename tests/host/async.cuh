// Stands in for kernels/include/async.cuh. A copy lands only when its thread waits for it, and
// spoils its target until then, so a missing wait or barrier gives a wrong result every time.
#pragma once
#include <cstring>

namespace host {

struct Copy {
  void* to;
  const void* from;  // null for zeros
  size_t bytes;
  long long group;
};

// Of each thread.
inline std::vector<Copy> in_flight[1024];
inline long long committed_groups[1024];

}  // namespace host

template <int floats>
void copy_async(void* to, const void* from, bool inside = true) {
  constexpr size_t bytes = floats * sizeof(float);
  if (size_t(to) % bytes || (inside && size_t(from) % bytes)) std::abort();
  std::memset(to, 0xFF, bytes);
  const long long group = host::committed_groups[threadIdx.x];
  host::in_flight[threadIdx.x].push_back({to, inside ? from : nullptr, bytes, group});
}

inline void commit_copies() { ++host::committed_groups[threadIdx.x]; }

template <int pending>
void wait_for_copies() {
  const long long due = host::committed_groups[threadIdx.x] - pending;
  auto& copies = host::in_flight[threadIdx.x];
  auto next = copies.begin();
  for (; next != copies.end() && next->group < due; ++next) {
    const auto [to, from, bytes, group] = *next;
    from ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes);
  }
  copies.erase(copies.begin(), next);
}

inline void follow_previous_launch() {}
