#include "core/aligned_vector.hpp"
#include "core/cpu/kernels.hpp"

#include <cstdlib>

namespace bbpflow::detail {
namespace {

// glibc returns freed memory to the system until it has seen a larger block freed, and the page
// faults would more than double a Hessian's theory. This block is never touched, and it leaves a
// program's own malloc settings alone.
[[maybe_unused]] const bool heap_keeps_temporaries = [] {
  void* volatile block = std::malloc(std::size_t{30} << 20U);
  std::free(block);
  return true;
}();

} // namespace

template <class Scalar>
Buffer<Scalar> allocate_on_host(std::ptrdiff_t rows, std::ptrdiff_t cols) {
  constexpr std::ptrdiff_t line = 64 / sizeof(Scalar);
  // An odd number of cache lines spreads a column over all the cache's sets.
  const std::ptrdiff_t lines = (cols + line - 1) / line;
  const std::ptrdiff_t stride = (lines < 8 || lines % 2 == 1 ? lines : lines + 1) * line;
  const auto owner = std::make_shared<AlignedVector<Scalar>>((rows * stride) + line);
  return {{owner->data(), rows, cols, stride}, owner};
}

template Buffer<float> allocate_on_host(std::ptrdiff_t, std::ptrdiff_t);
template Buffer<double> allocate_on_host(std::ptrdiff_t, std::ptrdiff_t);
template Buffer<long double> allocate_on_host(std::ptrdiff_t, std::ptrdiff_t);

} // namespace bbpflow::detail
