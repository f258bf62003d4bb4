#include "core/cpu/kernels.hpp"

#include <algorithm>
#include <new>

namespace bbpflow::detail {

template <class Scalar>
Buffer<Scalar> allocate_on_host(std::ptrdiff_t rows, std::ptrdiff_t cols) {
  constexpr std::size_t line_bytes = 64;
  constexpr std::align_val_t alignment{line_bytes};
  constexpr std::ptrdiff_t line = line_bytes / sizeof(Scalar);
  // An odd number of cache lines spreads a column over all the cache's sets.
  const std::ptrdiff_t lines = (cols + line - 1) / line;
  const std::ptrdiff_t stride = (lines < 8 || lines % 2 == 1 ? lines : lines + 1) * line;
  const std::ptrdiff_t count = (rows * stride) + line;
  const std::shared_ptr<void> owner(::operator new(count * sizeof(Scalar), alignment),
                                    [](void* memory) { ::operator delete(memory, alignment); });
  auto* data = static_cast<Scalar*>(owner.get());
  std::fill_n(data, count, Scalar{0});
  return {{data, rows, cols, stride}, owner};
}

template Buffer<float> allocate_on_host(std::ptrdiff_t, std::ptrdiff_t);
template Buffer<double> allocate_on_host(std::ptrdiff_t, std::ptrdiff_t);
template Buffer<long double> allocate_on_host(std::ptrdiff_t, std::ptrdiff_t);

} // namespace bbpflow::detail
