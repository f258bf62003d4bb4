// The widest vectors of the target processor, through the compiler's vector extensions.
#pragma once

#include "core/host_device.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace bbpflow::detail {

#ifdef __AVX512F__
inline constexpr int pack_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int pack_bytes = 32;
#else
inline constexpr int pack_bytes = 16;
#endif

template <class Scalar>
struct PackOf {
  using Type [[gnu::vector_size(pack_bytes)]] = Scalar;
};
template <>
struct PackOf<long double> {
  using Type = long double;
};

template <class Scalar>
using Pack = PackOf<Scalar>::Type;

template <class Scalar>
inline constexpr std::ptrdiff_t lanes =
    std::is_same_v<Scalar, long double> ? 1 : pack_bytes / sizeof(Scalar);

/// How many packs cover `count` scalars.
template <class Scalar>
constexpr std::ptrdiff_t packs(std::ptrdiff_t count) {
  return (count + lanes<Scalar> - 1) / lanes<Scalar>;
}

template <class Scalar>
[[gnu::always_inline]] inline Pack<Scalar> load(const Scalar* from) {
  Pack<Scalar> pack;
  std::memcpy(&pack, from, sizeof pack);
  return pack;
}

template <class Scalar>
[[gnu::always_inline]] inline void store(Scalar* to, Pack<Scalar> pack) {
  std::memcpy(to, &pack, sizeof pack);
}

/// Keeps the compiler from loading a pack anew at each use, which would bound a kernel by its
/// loads.
template <class Real>
[[gnu::always_inline]] inline Real in_register(Real pack) {
#ifdef __SSE2__
  if constexpr (!std::is_same_v<Real, long double>) {
    asm("" : "+v"(pack));
  }
#endif
  return pack;
}

/// The first `count` lanes of `pack`, and the others from `rest`.
template <class Scalar>
[[gnu::always_inline]] inline Pack<Scalar> first_lanes(Pack<Scalar> pack, std::ptrdiff_t count,
                                                       Pack<Scalar> rest = Pack<Scalar>{}) {
  if constexpr (lanes<Scalar> == 1) {
    return count > 0 ? pack : rest;
  } else {
    Pack<Scalar> position{};
#pragma GCC unroll 16
    for (int lane = 0; lane < lanes<Scalar>; ++lane) {
      position[lane] = static_cast<Scalar>(lane);
    }
    return position < static_cast<Scalar>(count) ? pack : rest;
  }
}

/// Stores the first `count` lanes, or all if there are fewer, and touches nothing beyond.
template <class Scalar>
[[gnu::always_inline]] inline void store_first(Scalar* to, Pack<Scalar> pack,
                                               std::ptrdiff_t count) {
  if (count >= lanes<Scalar>) {
    store(to, pack);
  } else if constexpr (lanes<Scalar> > 1) {
#ifdef __AVX512F__
    const unsigned mask = (1U << static_cast<unsigned>(count)) - 1;
    if constexpr (std::is_same_v<Scalar, float>) {
      _mm512_mask_storeu_ps(to, static_cast<__mmask16>(mask), pack);
    } else {
      _mm512_mask_storeu_pd(to, static_cast<__mmask8>(mask), pack);
    }
#else
    for (std::ptrdiff_t lane = 0; lane < count; ++lane) {
      to[lane] = pack[lane];
    }
#endif
  }
}

/// Combines the lanes pairwise, in a fixed order.
template <class Scalar, class Combine>
[[gnu::always_inline]] inline Scalar fold_lanes(Pack<Scalar> pack, Combine combine) {
  Scalar values[lanes<Scalar>];
  store(values, pack);
#pragma GCC unroll 4
  for (std::ptrdiff_t half = lanes<Scalar> / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (std::ptrdiff_t lane = 0; lane < half; ++lane) {
      values[lane] = combine(values[lane], values[lane + half]);
    }
  }
  return values[0];
}

template <class Scalar>
[[gnu::always_inline]] inline Scalar sum_lanes(Pack<Scalar> pack) {
  return fold_lanes<Scalar>(pack, [](Scalar a, Scalar b) { return a + b; });
}

template <class Real>
[[gnu::always_inline]] inline Real square_root(Real x) {
  constexpr int count = sizeof x / sizeof x[0];
  Real root;
#pragma GCC unroll 1 // left whole for the vectoriser
  for (int lane = 0; lane < count; ++lane) {
    root[lane] = std::sqrt(x[lane]);
  }
  return root;
}

[[gnu::always_inline]] inline Pack<std::uint64_t> multiply_low_halves(Pack<std::uint64_t> x,
                                                                      std::uint32_t factor) {
#ifdef __SSE2__
  // The compiler does not find this instruction itself, and its substitute is three times slower.
  using Register = Pack<long long>;
  const auto a = __builtin_convertvector(x, Register);
  const Register b = Register{} + factor;
#ifdef __AVX512F__
  return __builtin_convertvector(_mm512_mul_epu32(a, b), Pack<std::uint64_t>);
#elif defined(__AVX2__)
  return __builtin_convertvector(_mm256_mul_epu32(a, b), Pack<std::uint64_t>);
#else
  return __builtin_convertvector(_mm_mul_epu32(a, b), Pack<std::uint64_t>);
#endif
#else
  return (x & std::uint64_t{0xffffffffU}) * std::uint64_t{factor};
#endif
}

/// The most packs of one row that a kernel keeps in registers.
inline constexpr std::ptrdiff_t widest_panel = pack_bytes == 64 ? 4 : 3;

/// Cuts `count` packs into panels of nearly equal width, and calls `kernel(width, first_pack)` on
/// each, with the width as a compile-time constant.
template <class Kernel>
[[gnu::always_inline]] inline void for_each_panel(std::ptrdiff_t count, Kernel kernel) {
  for (std::ptrdiff_t first = 0; first < count;) {
    const std::ptrdiff_t left = count - first;
    // A narrow last panel would run slowly, so the last two share what is left.
    const std::ptrdiff_t width = left <= widest_panel      ? left
                                 : left < 2 * widest_panel ? (left + 1) / 2
                                                           : widest_panel;
    if (width == 1) {
      kernel(std::integral_constant<int, 1>{}, first);
    } else if (width == 2) {
      kernel(std::integral_constant<int, 2>{}, first);
    } else if (width == 3) {
      kernel(std::integral_constant<int, 3>{}, first);
    } else {
      kernel(std::integral_constant<int, widest_panel>{}, first);
    }
    first += width;
  }
}

} // namespace bbpflow::detail
