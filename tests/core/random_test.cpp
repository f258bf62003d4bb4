#include "core/backend.hpp"
#include "core/random.hpp"
#include "support/testing.hpp"

#include <boost/math/special_functions/gamma.hpp>

using namespace bbpflow;
using namespace bbpflow::test;
using detail::Purpose;
using detail::Stream;

namespace {

/// Kolmogorov's statistic times sqrt(n). It exceeds 2.7 with probability 1e-6.
double scaled_kolmogorov(std::vector<double> sample, const std::function<double(double)>& cdf) {
  std::ranges::sort(sample);
  const auto n = static_cast<double>(sample.size());
  double worst = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    worst = std::max(worst, std::abs(cdf(sample[i]) - ((static_cast<double>(i) + 0.5) / n)));
  }
  return worst * std::sqrt(n);
}

double normal_cdf(double x) {
  return std::erfc(-x / std::numbers::sqrt2) / 2;
}

template <class Scalar>
Matrix normals(Index rows, Index first, Index count, const Stream& stream, int threads = 1) {
  const auto backend = detail::make_cpu_backend<Scalar>(threads);
  const auto x = backend->allocate(rows, count);
  backend->fill_normal(x, stream, {first});
  return backend->download(x);
}

} // namespace

TEST_SUITE_BEGIN("core");

TEST_CASE("Philox gives its published answers") {
  using Words = std::array<std::uint64_t, 4>;
  const auto answer = [](Words counter, std::uint64_t key) {
    Words words = detail::philox(counter, key);
    for (std::uint64_t& word : words) {
      word &= 0xffffffffU;
    }
    return words;
  };
  CHECK(answer({0, 0, 0, 0}, 0) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(answer({0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff}, 0xffffffffffffffff) ==
        Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(answer({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822) ==
        Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE_TEMPLATE("Box-Muller's series match the standard library", Scalar, float, double) {
  using Bits = detail::BitsOf<Scalar>;
  using Transform = detail::BoxMuller<Scalar, Scalar, Bits>;
  constexpr int width = 8 * sizeof(Bits);
  constexpr int mantissa = std::numeric_limits<Scalar>::digits - 1;
  std::mt19937_64 engine(seed());
  long double worst = 0;
  for (int trial = 0; trial < 100'000; ++trial) {
    const auto bits = static_cast<Bits>(engine());
    const Bits tail_bits = bits >> (trial % width);
    const long double radius = std::sqrt(-2 * std::log(0.0L + Transform::uniform(tail_bits)));
    worst = std::max(worst, std::abs((Transform::radius(tail_bits) / radius) - 1));

    const long double turn = std::ldexp(0.0L + (bits >> (width - mantissa)), -mantissa) - 0.5L;
    const long double angle = turn * std::numbers::pi_v<long double> / 2;
    const auto pair = Transform::normals(1, bits & ~Bits{3});
    worst =
        std::max({worst, std::abs(pair[0] - std::cos(angle)), std::abs(pair[1] - std::sin(angle))});
  }
  CHECK(worst < 3 * std::numeric_limits<Scalar>::epsilon());
  CHECK(std::isfinite(Transform::radius(0)));
  CHECK(Transform::radius(~Bits{0}) == 0);
}

TEST_CASE("the vector kernel draws what the scalar definition does") {
  using Transform = detail::BoxMuller<double, double, std::uint64_t>;
  const Stream stream{seed(), 5, Purpose::batch, 7};
  const auto words = detail::random_words<std::uint64_t>(stream, 1013, 2);
  const auto pair = Transform::normals(Transform::radius(detail::join_words(words[0], words[1])),
                                       detail::join_words(words[2], words[3]));
  CHECK(distance(normals<double>(6, 1000, 20, stream).block(4, 13, 2, 1),
                 list({pair[0], pair[1]})) < 1e-14);
}

TEST_CASE_TEMPLATE("normals are normal and uncorrelated", Scalar, float, double) {
  constexpr Index count = 50'000;
  Matrix x(24, count);
  x << normals<Scalar>(8, 0, count, {seed(), 0, Purpose::batch, 0}),
      normals<Scalar>(4, 0, count, {seed(), 1, Purpose::batch, 0}),
      normals<Scalar>(4, 0, count, {seed(), 0, Purpose::batch, 1}),
      normals<Scalar>(4, 0, count, {seed(), 0, Purpose::outside_noise, 0}),
      normals<Scalar>(4, 1, count, {seed(), 0, Purpose::batch, 0});
  const Vector distinct = x.topRows(20).reshaped();
  CHECK(scaled_kolmogorov({distinct.begin(), distinct.end()}, normal_cdf) < 2.7);
  CHECK(std::abs(distinct.array().pow(4).mean() - 3) < 5 * std::sqrt(96.0 / (20 * count)));
  // Six standard errors, for 300 entries; those on the diagonal have twice the variance.
  const Matrix identity = Matrix::Identity(24, 24);
  CHECK(distance(product(x, x.transpose()) / count, identity) < 6 * std::sqrt(2.0 / count));
  const Matrix squares = x.array().square() - 1;
  CHECK(distance(product(squares, squares.transpose()) / (2 * count), identity) <
        6 * std::sqrt(14.0 / count));
}

TEST_CASE_TEMPLATE("a normal depends on its address alone", Scalar, float, double) {
  const Stream stream{seed()};
  const Matrix whole = normals<Scalar>(257, 0, 700, stream);
  CHECK(distance(whole, normals<Scalar>(257, 0, 700, stream, 3)) == 0);
  CHECK(distance(whole.block(0, 5, 33, 1), normals<Scalar>(33, 5, 1, stream)) == 0);
  CHECK(distance(whole.block(0, 301, 1, 33), normals<Scalar>(1, 301, 33, stream)) == 0);
}

TEST_CASE("chi variables have their law, from one degree of freedom to 1e15") {
  for (const double degrees : {1.0, 2.0, 3.0, 40.0, 1e15}) {
    std::vector<double> sample(40'000);
    std::uint32_t number = 0;
    std::ranges::generate(sample, [&] { return detail::chi({seed()}, number++, degrees); });
    const auto cdf = [&](double x) {
      return degrees < 1e9 ? boost::math::gamma_p(degrees / 2, x * x / 2)
                           : normal_cdf(std::numbers::sqrt2 * (x - std::sqrt(degrees)));
    };
    CAPTURE(degrees);
    CHECK(scaled_kolmogorov(sample, cdf) < 2.7);
  }
}
