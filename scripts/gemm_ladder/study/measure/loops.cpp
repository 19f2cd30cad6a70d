// The operations as one first writes them for the CPU: plain loops on one thread.
// int32 is unsigned here, which gives the same bits and may wrap.
#include <complex>

using Index = long long;
using Complex = std::complex<float>;

template <class Number>
void multiply(Index m, Index n, Index k, const Number* a, const Number* b, Number* c) {
  for (Index row = 0; row < m; ++row)
    for (Index col = 0; col < n; ++col) {
      Number acc = 0;
      for (Index step = 0; step < k; ++step) acc += a[row * k + step] * b[step * n + col];
      c[row * n + col] = acc;
    }
}

extern "C" {

void matmul_float32(Index m, Index n, Index k, const float* a, const float* b, float* c) {
  multiply(m, n, k, a, b, c);
}

void matmul_float64(Index m, Index n, Index k, const double* a, const double* b, double* c) {
  multiply(m, n, k, a, b, c);
}

void matmul_complex64(Index m, Index n, Index k, const Complex* a, const Complex* b, Complex* c) {
  multiply(m, n, k, a, b, c);
}

void matmul_int32(Index m, Index n, Index k, const unsigned* a, const unsigned* b, unsigned* c) {
  multiply(m, n, k, a, b, c);
}

void add_int32(Index n, const unsigned* x, const unsigned* y, unsigned* z) {
  for (Index i = 0; i < n; ++i) z[i] = x[i] + y[i];
}

void subtract_int32(Index n, const unsigned* x, const unsigned* y, unsigned* z) {
  for (Index i = 0; i < n; ++i) z[i] = x[i] - y[i];
}

void minimum_int32(Index n, const int* x, int* result) {
  int least = x[0];
  for (Index i = 1; i < n; ++i)
    if (x[i] < least) least = x[i];
  *result = least;
}
}
