// Arrays from standard input. Each is an allocation of its exact size, so that one element too far
// is an error.
#pragma once
#include <cstdio>
#include <cstdlib>

struct HostArray {
  NUMBER* start;
  long long elements;

  HostArray(long long elements, int offset) : elements(elements) {
    start = static_cast<NUMBER*>(std::malloc((elements + offset) * sizeof(NUMBER))) + offset;
    if (std::fread(start, sizeof(NUMBER), elements, stdin) != size_t(elements)) std::exit(2);
  }

  void write() const { std::fwrite(start, sizeof(NUMBER), elements, stdout); }

  // As on a card, a kernel may take the bits for whatever type it likes.
  template <class T>
  operator T*() const {
    return reinterpret_cast<T*>(start);
  }
};
