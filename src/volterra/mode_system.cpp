#include "volterra/mode_system.hpp"

#include "core/chebyshev.hpp"
#include "model/shape.hpp"

namespace bbpflow::detail {
namespace {

Compression compress(const VolterraModel& model, const Vector& start) {
  const Vector& strengths = model.teacher.strengths();
  require_sizes(model.dim, strengths.size(), strengths.size());
  require_batch(model.batch);
  require_between("eps", model.eps, 0, 1e100);
  require_mode_values("chi0", start, strengths.size());
  return Compression(strengths, Vector(strengths.cwiseProduct(start)));
}

Compression compress(const Vector& drift, const Vector& volatility, const Vector& weights,
                     const Vector& start) {
  require(drift.size() > 0, "delta", "needs at least one mode");
  for (const auto& [name, values] :
       {std::pair{"delta", &drift}, {"nu", &volatility}, {"w", &weights}, {"chi0", &start}}) {
    require_mode_values(name, *values, drift.size());
  }
  Index slowest = 0;
  const double least = drift.minCoeff(&slowest);
  require(least >= 1e-100, "delta", "must be positive, from 1e-100, but for mode {} is {}",
          slowest + 1, least);
  Matrix masses(drift.size(), 2);
  masses << weights.cwiseProduct(start), weights.cwiseProduct(volatility);
  return Compression(drift, masses);
}

void require_some_risk(const Vector& start_weights) {
  require(start_weights.sum() >= least_start, "chi0",
          "gives an initial risk of {}, but that must be positive, from {}", start_weights.sum(),
          least_start);
}

} // namespace

ModeSystem::ModeSystem(VolterraModel from, Vector scales)
    : model(std::move(from)), start(std::move(scales)), modes(compress(*model, start)) {
  const Vector& strengths = model->teacher.strengths();
  const Index count = strengths.size();
  counts = modes.gather(Vector::Ones(count));
  start_sums = modes.gather(start);
  noise.emplace(modes.nodes(), counts, model->dim, model->batch);

  Vector work = 2 * strengths;
  noise_weights = modes.gather(work);
  work.array() *= start.array();
  start_weights = modes.gather(work);
  require_some_risk(start_weights);
  typical_start = modes.typical(work);
  work = start.cwiseQuotient(strengths);
  typical_distance = modes.typical(work);
}

ModeSystem::ModeSystem(ModeCoefficients own, const Vector& weights, Vector scales)
    : start(std::move(scales)), gains(std::move(own.volatility)),
      modes(compress(own.drift, gains, weights, start)) {
  start_weights = modes.gather(weights.cwiseProduct(start));
  noise_weights = modes.gather(weights.cwiseProduct(gains));
  require_some_risk(start_weights);
}

const ModeCoefficients& NodeCoefficients::at(double exponent, double risk) {
  const double eps = system_->model && exponent < 1 ? system_->model->eps : 0;
  const double ridge = eps > 0 ? eps * eps / (system_->model->noise_level() * risk) : 0;
  if (exponent != exponent_ || ridge != ridge_) {
    exponent_ = exponent;
    ridge_ = ridge;
    if (interpolates_ && ridge > 1e-300 && ridge < 1e300) {
      interpolate(exponent, ridge);
    } else {
      compute(exponent, ridge);
    }
  }
  return last_;
}

void NodeCoefficients::compute(double exponent, double ridge) {
  const Vector& nodes = system_->modes.nodes();
  if (!noise_) {
    last_ = {nodes, Vector::Ones(nodes.size())};
    return;
  }
  const auto width = static_cast<double>(system_->start.size());
  const double kappa = system_->model->noise_level();
  last_.drift = 4 / width * std::pow(kappa, (exponent - 1) / 2) *
                nodes.cwiseProduct(noise_->gains((1 + exponent) / 2, ridge));
  last_.volatility =
      std::pow(kappa, exponent) / width * nodes.cwiseProduct(noise_->gains(exponent, ridge));
}

// Panels are two e-folds wide, on which this order gives eleven digits.
void NodeCoefficients::interpolate(double exponent, double ridge) {
  constexpr Index order = 14;
  const Index nodes = system_->modes.nodes().size();
  const double centre = 2 * std::round(std::log(ridge) / 2);
  Matrix& panel = panels_[centre];
  if (panel.size() == 0) {
    Matrix values(2 * nodes, order);
    const Vector angles = chebyshev_angles(order);
    for (Index point = 0; point < order; ++point) {
      compute(exponent, std::exp(centre + std::cos(angles[point])));
      values.col(point) << last_.drift, last_.volatility;
    }
    panel = values.lazyProduct(chebyshev_transform(order).transpose());
  }
  const double x = std::log(ridge) - centre;
  Eigen::Vector<double, order> polynomials;
  polynomials[0] = 1;
  polynomials[1] = x;
  for (Index degree = 2; degree < order; ++degree) {
    polynomials[degree] = (2 * x * polynomials[degree - 1]) - polynomials[degree - 2];
  }
  last_.drift.noalias() = panel.topRows(nodes) * polynomials;
  last_.volatility.noalias() = panel.bottomRows(nodes) * polynomials;
}

} // namespace bbpflow::detail
