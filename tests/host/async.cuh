// Stands in for kernels/include/async.cuh. A copy lands only when its thread waits for it, and
// spoils its target until then, so a missing wait or barrier gives a wrong result every time.
#pragma once
#include <cstring>
#include <deque>

namespace host {

struct Copy {
  void* to;
  const void* from;  // null for zeros
  size_t bytes;
};
using Group = std::vector<Copy>;

inline Group open_groups[1024];
inline std::deque<Group> committed_groups[1024];

}  // namespace host

template <int floats>
void copy_async(void* to, const void* from, bool inside = true) {
  constexpr size_t bytes = floats * sizeof(float);
  if (size_t(to) % bytes || (inside && size_t(from) % bytes)) std::abort();
  std::memset(to, 0xFF, bytes);
  host::open_groups[threadIdx.x].push_back({to, inside ? from : nullptr, bytes});
}

inline void commit_copies() {
  host::committed_groups[threadIdx.x].push_back(std::move(host::open_groups[threadIdx.x]));
  host::open_groups[threadIdx.x].clear();
}

template <int pending>
void wait_for_copies() {
  for (auto& groups = host::committed_groups[threadIdx.x]; groups.size() > pending;) {
    for (const host::Copy& copy : groups.front())
      copy.from ? std::memcpy(copy.to, copy.from, copy.bytes) : std::memset(copy.to, 0, copy.bytes);
    groups.pop_front();
  }
}

inline void follow_previous_launch() {}
