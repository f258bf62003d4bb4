// Standard normal matrices, one sample to a SIMD lane.
#include "core/cpu/kernels.hpp"
#include "core/cpu/simd.hpp"
#include "core/random.hpp"

namespace bbpflow::detail {
namespace {

using Size = std::ptrdiff_t;
using Lanes = Pack<std::uint64_t>;

/// Samples are numbered in lanes as wide as the scalar.
template <class Scalar>
using Bits = Pack<BitsOf<Scalar>>;

template <class Scalar>
[[gnu::always_inline]] inline std::array<Bits<Scalar>, coordinates_per_address<Scalar>>
random_bits(const Stream& stream, Bits<Scalar> samples, std::uint32_t element) {
  if constexpr (std::is_same_v<Scalar, double>) {
    const auto words = random_words(stream, samples, element);
    return {join_words(words[0], words[1]), join_words(words[2], words[3])};
  } else {
    const auto even = random_words(stream, std::bit_cast<Lanes>(samples), element);
    const auto odd = random_words(stream, std::bit_cast<Lanes>(samples) >> 32U, element);
    const auto word = [&](int i) {
      return std::bit_cast<Bits<float>>(join_words(even[i], odd[i]));
    };
    return {word(0), word(1), word(2), word(3)};
  }
}

/// Addresses [first, last) of every column of x, which has at most `Group` packs of columns.
template <Size Group, class Scalar>
void fill_group(View<Scalar> x, Stream stream, Samples samples, Size first, Size last) {
  constexpr Size coordinates = coordinates_per_address<Scalar>;
  using Transform = BoxMuller<Scalar, Pack<Scalar>, Bits<Scalar>>;
  BitsOf<Scalar> numbers[Group * lanes<Scalar>] = {};
  for (Size col = 0; col < x.cols; ++col) {
    numbers[col] = samples[col];
  }
  const Size count = packs<Scalar>(x.cols);

  // Three short loops overlap their iterations better than one long chain of dependent steps.
  std::array<Bits<Scalar>, coordinates> bits[Group];
  Pack<Scalar> radii[Group];
  for (Size address = first; address < last; ++address) {
#pragma GCC unroll 2
    for (Size pack = 0; pack < count; ++pack) {
      bits[pack] = random_bits<Scalar>(stream, load(numbers + (pack * lanes<Scalar>)),
                                       static_cast<std::uint32_t>(address));
    }
    for (Size pair = 0; pair < coordinates; pair += 2) {
      const Size row = (address * coordinates) + pair;
#pragma GCC unroll 2
      for (Size pack = 0; pack < count; ++pack) {
        radii[pack] = Transform::radius(bits[pack][pair]);
      }
      for (Size pack = 0; pack < count && row < x.rows; ++pack) {
        const auto normals = Transform::normals(radii[pack], bits[pack][pair + 1]);
        const Size col = pack * lanes<Scalar>;
        store_first(x.row(row) + col, normals[0], x.cols - col);
        if (row + 1 < x.rows) {
          store_first(x.row(row + 1) + col, normals[1], x.cols - col);
        }
      }
    }
  }
}

} // namespace

template <class Scalar>
void fill_normal(View<Scalar> x, const Stream& stream, Samples samples, int threads) {
  constexpr Size group = 32;
  constexpr Size coordinates = coordinates_per_address<Scalar>;
  constexpr Size operations_per_normal = 50;
  const Size addresses = (x.rows + coordinates - 1) / coordinates;
  split_over_threads(
      useful_threads(threads, operations_per_normal * x.rows * x.cols), [&](int part, int parts) {
        for (Size col = 0; col < x.cols; col += group * lanes<Scalar>) {
          const Size cols = std::min(group * lanes<Scalar>, x.cols - col);
          fill_group<group>(x.col_range(col, cols), stream, samples.from(col),
                            addresses * part / parts, addresses * (part + 1) / parts);
        }
      });
}

template void fill_normal(View<float>, const Stream&, Samples, int);
template void fill_normal(View<double>, const Stream&, Samples, int);

} // namespace bbpflow::detail
