// For functions that the CPU and GPU kernels share.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>

#ifdef __CUDACC__
#define BBPFLOW_SHARED __host__ __device__ __forceinline__
#else
#define BBPFLOW_SHARED [[gnu::always_inline]] inline
#endif

namespace bbpflow::detail {

// cpu/simd.hpp overloads these two for packs.

template <std::floating_point Scalar>
BBPFLOW_SHARED Scalar square_root(Scalar x) {
  return std::sqrt(x);
}

/// The full product of x's low half with a 32-bit factor.
BBPFLOW_SHARED std::uint64_t multiply_low_halves(std::uint64_t x, std::uint32_t factor) {
  return (x & 0xffffffffU) * factor;
}

} // namespace bbpflow::detail
