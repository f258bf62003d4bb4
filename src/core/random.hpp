// Counter-based random numbers: every draw is a pure function of its address, so neither the
// thread count nor the order of work can change it. The templates take scalars or SIMD packs.
#pragma once

#include "core/host_device.hpp"

#ifndef __CUDACC__
#include "core/cpu/simd.hpp"
#endif

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

namespace bbpflow::detail {

enum class Purpose : std::uint8_t {
  start_overlap,
  start_bulk,
  batch,
  outside_noise,
  shuffle,
  probe,
  probe_noise,
  lanczos,
  promo,
  augmentation,
  network_start
};

inline constexpr std::int64_t most_replicas = 1 << 24;

/// One independent family of draws. Within it, a draw's address is (sample, element).
struct Stream {
  std::uint64_t seed = 0;
  std::uint32_t replica = 0;
  Purpose purpose = Purpose::batch;
  std::uint32_t step = 0;
};

/// The numbers of a run of samples: from `first` on, or those at that place in a list.
struct Samples {
  std::ptrdiff_t first = 0;
  const std::uint32_t* list = nullptr;

  [[nodiscard]] constexpr std::uint32_t operator[](std::ptrdiff_t i) const {
    return list != nullptr ? list[first + i] : static_cast<std::uint32_t>(first + i);
  }
  [[nodiscard]] constexpr Samples from(std::ptrdiff_t i) const { return {first + i, list}; }
};

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Each 32-bit word is held in the low half
/// of a 64-bit lane; the high half is scratch, also in the result.
template <class Lanes>
BBPFLOW_SHARED std::array<Lanes, 4> philox(std::array<Lanes, 4> x, std::uint64_t key) {
  std::uint64_t key_low = key & 0xffffffffU;
  std::uint64_t key_high = key >> 32U;
#ifndef __CUDACC__ // nvcc unrolls it unasked
#pragma GCC unroll 10
#endif
  for (int round = 0; round < 10; ++round) {
    const Lanes first = multiply_low_halves(x[0], 0xD2511F53U);
    const Lanes second = multiply_low_halves(x[2], 0xCD9E8D57U);
    x = {(second >> 32U) ^ x[1] ^ key_low, second, (first >> 32U) ^ x[3] ^ key_high, first};
    key_low += 0x9E3779B9U;
    key_high += 0xBB67AE85U;
  }
  return x;
}

/// The four words at an address.
template <class Lanes>
BBPFLOW_SHARED std::array<Lanes, 4> random_words(const Stream& stream, Lanes sample,
                                                 std::uint32_t element) {
  const std::uint64_t family = (stream.replica << 8U) | static_cast<std::uint32_t>(stream.purpose);
  return philox<Lanes>({Lanes{} + std::uint64_t{element}, sample,
                        Lanes{} + std::uint64_t{stream.step}, Lanes{} + family},
                       stream.seed);
}

template <class Lanes>
BBPFLOW_SHARED Lanes join_words(Lanes low, Lanes high) {
  return (low & std::uint64_t{0xffffffffU}) | (high << 32U);
}

template <class Scalar>
using BitsOf = std::conditional_t<sizeof(Scalar) == 4, std::uint32_t, std::uint64_t>;

/// Box-Muller transform of random bits. Its arguments lie in known ranges, where short Taylor
/// series reach rounding accuracy with no branch, so it vectorises without -ffast-math.
/// `Real` and `Bits` are `Scalar` and its unsigned twin, or packs of them.
template <class Scalar, class Real, class Bits>
class BoxMuller {
public:
  BBPFLOW_SHARED static Real radius(Bits random) {
    return square_root(Scalar{-2} * logarithm(uniform(random)));
  }

  /// Two independent standard normals.
  BBPFLOW_SHARED static std::array<Real, 2> normals(Real radius, Bits angle_bits) {
    // An angle in [-pi/4, pi/4); two more bits swap and negate the pair to fill the circle.
    const Real unit = std::bit_cast<Real>((angle_bits >> (width - mantissa)) | bits(1));
    const Real angle = (unit - Scalar{1.5}) * (std::numbers::pi_v<Scalar> / 2);
    const Real square = angle * angle;
    const Real cosine = series<cosine_coefficient, trigonometric_terms + 1>(square);
    const Real sine = angle * series<sine_coefficient, trigonometric_terms>(square);
    const Real signed_radius =
        std::bit_cast<Real>(std::bit_cast<Bits>(radius) ^ (angle_bits << (width - 1)));
    const auto swap = (angle_bits & Word{2}) != 0;
    return {signed_radius * (swap ? sine : cosine), signed_radius * (swap ? cosine : sine)};
  }

  /// (bits + 1/2) / 2^width, in (0, 1]. Every bit counts, which resolves the far tail.
  BBPFLOW_SHARED static Real uniform(Bits random) {
    constexpr Word half = Word{1} << (width / 2);
    constexpr Scalar step = 1 / static_cast<Scalar>(half);
    const Real low = (to_real(random & (half - 1)) + Scalar{0.5}) * (step * step);
    return (to_real(random >> (width / 2)) * step) + low;
  }

private:
  using Word = BitsOf<Scalar>;
  static constexpr unsigned width = 8 * sizeof(Scalar);
  static constexpr unsigned mantissa = std::numeric_limits<Scalar>::digits - 1;
  static constexpr int logarithm_terms = sizeof(Scalar) == 4 ? 5 : 10;
  static constexpr int trigonometric_terms = sizeof(Scalar) == 4 ? 5 : 8;

  static constexpr Word bits(Scalar x) { return std::bit_cast<Word>(x); }

  static constexpr double inverse_factorial(int n) {
    double value = 1;
    for (int i = 2; i <= n; ++i) {
      value /= i;
    }
    return value;
  }
  static constexpr double cosine_coefficient(int n) {
    return (n % 2 == 0 ? 1 : -1) * inverse_factorial(2 * n);
  }
  static constexpr double sine_coefficient(int n) {
    return (n % 2 == 0 ? 1 : -1) * inverse_factorial((2 * n) + 1);
  }
  static constexpr double atanh_coefficient(int n) { return 2.0 / ((2 * n) + 1); }

  template <double (*Coefficient)(int), int Terms, int From = 0>
  BBPFLOW_SHARED static Real series(Real x) {
    constexpr auto first = static_cast<Scalar>(Coefficient(From));
    if constexpr (From + 1 == Terms) {
      return Real{} + first;
    } else {
      return first + (x * series<Coefficient, Terms, From + 1>(x));
    }
  }

  /// A small integer, converted by writing it into a mantissa.
  BBPFLOW_SHARED static Real to_real(Bits integer) {
    constexpr auto offset = static_cast<Scalar>(Word{1} << mantissa);
    return std::bit_cast<Real>(integer | bits(offset)) - offset;
  }

  /// log u = -n log 2 + 2 atanh((m - 1)/(m + 1)), for u = m / 2^n <= 1 with m near one.
  BBPFLOW_SHARED static Real logarithm(Real u) {
    const Bits raw = std::bit_cast<Bits>(u);
    const Bits n = (bits(std::numbers::sqrt2_v<Scalar>) - raw) >> mantissa;
    const Real m = std::bit_cast<Real>(raw + (n << mantissa));
    const Real s = (m - Scalar{1}) / (m + Scalar{1});
    return (s * series<atanh_coefficient, logarithm_terms>(s * s)) -
           (to_real(n) * std::numbers::ln2_v<Scalar>);
  }
};

/// One address yields two coordinates of a sample in double, four in float.
template <class Scalar>
inline constexpr int coordinates_per_address = 16 / sizeof(Scalar);

/// The normals at one address. cpu/normals.cpp draws the same for a pack of samples at once.
template <class Scalar>
BBPFLOW_SHARED std::array<Scalar, coordinates_per_address<Scalar>>
normals_at(const Stream& stream, std::uint32_t sample, std::uint32_t element) {
  using Transform = BoxMuller<Scalar, Scalar, BitsOf<Scalar>>;
  const auto words = random_words<std::uint64_t>(stream, sample, element);
  if constexpr (std::is_same_v<Scalar, double>) {
    return Transform::normals(Transform::radius(join_words(words[0], words[1])),
                              join_words(words[2], words[3]));
  } else {
    const auto word = [&](int i) { return static_cast<std::uint32_t>(words[i]); };
    const auto first = Transform::normals(Transform::radius(word(0)), word(1));
    const auto second = Transform::normals(Transform::radius(word(2)), word(3));
    return {first[0], first[1], second[0], second[1]};
  }
}

/// An integer below `bound`, biased by less than bound / 2^64.
inline std::uint64_t uniform_below(const Stream& stream, std::uint32_t sample,
                                   std::uint64_t bound) {
  const auto words = random_words<std::uint64_t>(stream, sample, 0);
  return join_words(words[0], words[1]) % bound;
}

/// Fisher and Yates' shuffle, of `count` places from `first` on: each takes an item from there on.
template <class Items>
void shuffle_from(Items& items, std::ptrdiff_t first, std::ptrdiff_t count, const Stream& stream) {
  for (std::ptrdiff_t i = first; i < first + count; ++i) {
    std::swap(items[i],
              items[i + uniform_below(stream, static_cast<std::uint32_t>(i), items.size() - i)]);
  }
}

/// The square root of a chi-squared variable, by Marsaglia and Tsang's gamma rejection (2000). It
/// reads the sample's elements from the top down, clear of those that normal matrices use.
BBPFLOW_SHARED double chi(const Stream& stream, std::uint32_t sample, double degrees) {
  using Transform = BoxMuller<double, double, std::uint64_t>;
  const double d = (degrees / 2) - (1.0 / 3);
  for (std::uint32_t element = 0xffffffffU;; element -= 2) {
    const double x = normals_at<double>(stream, sample, element)[0];
    if (degrees < 2) {
      return std::abs(x);
    }
    const auto second = random_words<std::uint64_t>(stream, sample, element - 1);
    const double u = Transform::uniform(join_words(second[0], second[1]));
    const double y = x / std::sqrt(9 * d);
    // x^2/2 + d (1 - v + log v) with v = (1 + y)^3, arranged not to cancel at large d.
    if (y > -1 &&
        std::log(u) < (x * x / 2) + (d * ((3 * (std::log1p(y) - y)) - (y * y * (3 + y))))) {
      return std::sqrt(2 * d * (1 + y)) * (1 + y);
    }
  }
}

} // namespace bbpflow::detail
