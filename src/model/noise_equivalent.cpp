#include "model/noise_equivalent.hpp"

#include "core/bracket.hpp"
#include "core/chebyshev.hpp"
#include "core/compression.hpp"
#include "core/require.hpp"

#include <algorithm>
#include <span>

namespace bbpflow {
namespace detail {
namespace {

using PointBlock = Eigen::Array<double, 16, 1>;

// The trapezoidal rule in log(lambda - start), whose error falls exponentially with its spacing.
constexpr double spacing = 0.5;
constexpr double tail_length = 26;
/// Past this ridge, K is below its rounding.
constexpr double overwhelming_ridge = 1e30;

/// y / (x (1 - y)^2), where y = E[x g^2 / (1 + x g^2)]. It falls smoothly from 1 to 2/pi.
PointBlock tail_correction(const PointBlock& y) {
  static const Vector coefficients = [] {
    constexpr Index count = 40;
    const auto at = [](double angle) {
      const double wanted = (1 + std::cos(angle)) / 2;
      const auto miss = [&](long double z) { // x = 1 / (2 z^2)
        const long double rest = z * std::exp(z * z) * std::erfc(z);
        return static_cast<double>(1 - (rest / std::numbers::inv_sqrtpi_v<long double>)-wanted);
      };
      const double guess = (1 - wanted) / std::sqrt(2 * wanted);
      const double z = bracket_root(miss, 0.75 * guess, 1.05 * guess, 1e-13);
      return (z / guess) * (z / guess);
    };
    return Vector(chebyshev_transform(count) * chebyshev_angles(count).unaryExpr(at));
  }();
  return chebyshev_sum<PointBlock>(coefficients, 2 * y - 1);
}

} // namespace

void require_batch(Index batch) {
  require_between("batch", batch, 1, most_batch);
}

NoiseEquivalent::NoiseEquivalent(const Vector& variances, const Vector& counts, Index dim,
                                 Index batch)
    : unit_(variances.maxCoeff()), variances_(variances / unit_),
      masses_(variances_ * counts.array()), dim_(static_cast<double>(dim)),
      batch_(static_cast<double>(batch)),
      rank_(std::min({std::round(counts.sum()), dim_, batch_})) {
  if (std::round(counts.sum()) > rank_) {
    const auto surplus = [&](double log_lambda) {
      return (masses_ / (variances_ + std::exp(log_lambda))).sum() - rank_;
    };
    origin_ = std::exp(bracket_root(surplus, std::log(variances_.minCoeff() / (4 * rank_)),
                                    std::log(2 * masses_.sum() / rank_), 1e-15, 1));
  }
}

Eigen::ArrayXd NoiseEquivalent::shifts(const Array& offsets) const {
  const Array full = masses_ / (variances_ + origin_);
  Array result(offsets.size());
  for (Index first = 0; first < offsets.size(); first += PointBlock::SizeAtCompileTime) {
    const Index size = std::min<Index>(PointBlock::SizeAtCompileTime, offsets.size() - first);
    PointBlock offset = PointBlock::Ones();
    offset.head(size) = offsets.segment(first, size);
    const PointBlock lambda = origin_ + offset;
    PointBlock n = PointBlock::Zero();
    PointBlock deficit = PointBlock::Zero(); // rank - n, without cancellation
    for (Index j = 0; j < variances_.size(); ++j) {
      const PointBlock resolvent = (variances_[j] + lambda).inverse();
      n += masses_[j] * resolvent;
      deficit += full[j] * resolvent;
    }
    deficit *= offset;
    const PointBlock shift = lambda * tail_correction(n / batch_) *
                             ((batch_ - rank_ + deficit) / batch_).square() *
                             ((dim_ - rank_ + deficit) / dim_);
    result.segment(first, size) = shift.head(size);
  }
  return result;
}

void NoiseEquivalent::prepare(double ridge) {
  ridge_ = ridge;
  // s(lambda) is lambda less about this, once lambda is large.
  const double lag = masses_.sum() * ((3 / batch_) + (1 / dim_));
  const double finest = std::log(variances_.minCoeff() + origin_) - (2 * tail_length);
  const auto excess = [&](double log_offset) {
    return std::log(shifts(Array::Constant(1, std::exp(log_offset)))[0] / ridge);
  };
  double skipped = 0;
  if (const double low = ridge > 2 * origin_ ? std::max(finest, std::log(ridge / 4)) : finest;
      ridge > 0 && excess(low) < 0) {
    skipped = std::exp(bracket_root(excess, low, std::log(4 * (ridge + lag + origin_)), 1e-15, 1));
  }
  start_ = origin_ + skipped;

  // The points lie on one lattice, so that the result moves smoothly with the ridge.
  const double first =
      std::floor((std::log(variances_.minCoeff() + start_) - tail_length) / spacing);
  const double last = std::ceil((std::log(1 + start_ + lag) + tail_length) / spacing);
  const Array offsets =
      (spacing * Array::LinSpaced(static_cast<Index>(last - first) + 1, first, last)).exp();
  last_offset_ = offsets[offsets.size() - 1];
  log_excess_ = (shifts(skipped + offsets) - ridge).max(std::numeric_limits<double>::min()).log();
  kernel_.resize(variances_.size(), offsets.size());
  Array resolvent(variances_.size());
  for (Index point = 0; point < offsets.size(); ++point) {
    resolvent = (variances_ + (start_ + offsets[point])).inverse();
    kernel_.col(point) = offsets[point] * resolvent * resolvent;
  }
}

// (sin pi p)/(pi p) times the integral of (s - ridge)^p / (h + lambda)^2 from the start. Beyond the
// last point the rule's terms are a geometric series.
Vector NoiseEquivalent::gains(double power, double ridge) {
  if (power == 1 || ridge > overwhelming_ridge * unit_) {
    return Vector::Constant(variances_.size(), std::pow(ridge, power - 1));
  }
  if (ridge / unit_ != ridge_) {
    prepare(ridge / unit_);
  }
  if (power == 0) {
    return ((variances_ + start_) * unit_).inverse();
  }
  constexpr double pi = std::numbers::pi;
  const double factor = spacing * std::pow(unit_, power - 1) *
                        std::sin(pi * std::min(power, 1 - power)) / (pi * power);
  const double tail = std::pow(last_offset_, power - 1) / std::expm1((1 - power) * spacing);
  const Vector weights = (power * log_excess_).exp();
  return factor * ((kernel_ * weights).array() + tail);
}

FilterGains filter_gains(const GradientNoise& noise, double exponent, double ridge) {
  const Vector& all = noise.variances;
  const double least = std::max(1e-200 * all.maxCoeff(), std::numeric_limits<double>::min());
  std::vector<Index> positive;
  for (Index i = 0; i < all.size(); ++i) {
    if (all[i] > least) {
      positive.push_back(i);
    }
  }
  FilterGains gains{Vector::Zero(all.size()), Vector::Zero(all.size())};
  if (const std::span<const Index> live(positive); !live.empty()) {
    const Compression modes(all(live));
    NoiseEquivalent equivalent(modes.nodes(), modes.gather(Vector::Ones(std::ssize(live))),
                               noise.dim, noise.batch);
    gains.mean(live) = modes.scatter(equivalent.gains((1 + exponent) / 2, ridge));
    gains.square(live) = modes.scatter(equivalent.gains(exponent, ridge));
  }
  return gains;
}

} // namespace detail

Vector GradientNoise::moments(double power, double ridge) const {
  detail::require(variances.size() > 0 && variances.allFinite() && variances.minCoeff() >= 0,
                  "variances", "must be one or more finite numbers, none negative");
  detail::require_between("dim", dim, 1, std::numeric_limits<Index>::max());
  detail::require_batch(batch);
  detail::require_between("power", power, 0, 1);
  detail::require_non_negative("ridge", ridge);
  return variances.cwiseProduct(detail::filter_gains(*this, power, ridge).square);
}

} // namespace bbpflow
