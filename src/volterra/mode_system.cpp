#include "volterra/mode_system.hpp"

#include "core/chebyshev.hpp"
#include "model/shape.hpp"

namespace bbpflow::detail {
namespace {

const Vector& checked_drift(const Vector& drift) {
  require(drift.size() > 0, "delta", "needs at least one mode");
  require_mode_values("delta", drift, drift.size());
  Index slowest = 0;
  const double least = drift.minCoeff(&slowest);
  require(least >= 1e-100, "delta", "must be positive, from 1e-100, but for mode {} is {}",
          slowest + 1, least);
  return drift;
}

void require_some_risk(const Vector& start_weights) {
  require(start_weights.sum() >= 1e50 * least_risk, "chi0",
          "gives an initial risk of {}, but that must be positive, from {}", start_weights.sum(),
          1e50 * least_risk);
}

/// kappa = 8d / (P B). Near the teacher the gradient's noise has the variances kappa q mu_i.
double noise_level(const VolterraModel& model) {
  return 8 * static_cast<double>(model.dim) / static_cast<double>(model.batch) /
         static_cast<double>(model.teacher.modes());
}

} // namespace

ModeSystem::ModeSystem(VolterraModel from, Vector scales)
    : model(std::move(from)), start(std::move(scales)), modes(model->teacher.strengths()) {
  const Vector& strengths = model->teacher.strengths();
  const Index count = strengths.size();
  require_sizes(model->dim, count, count);
  require_batch(model->batch);
  require_non_negative("eps", model->eps);
  require_mode_values("chi0", start, count);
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
    : start(std::move(scales)), gains(std::move(own.volatility)), modes(checked_drift(own.drift)) {
  require_mode_values("nu", gains, own.drift.size());
  require_mode_values("w", weights, own.drift.size());
  require_mode_values("chi0", start, own.drift.size());
  start_weights = modes.gather(weights.cwiseProduct(start));
  noise_weights = modes.gather(weights.cwiseProduct(gains));
  require_some_risk(start_weights);
}

const ModeCoefficients& NodeCoefficients::at(double exponent, double risk) {
  const double eps = system_->model && exponent < 1 ? system_->model->eps : 0;
  const double ridge = eps > 0 ? eps * eps / (noise_level(*system_->model) * risk) : 0;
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
  const double kappa = noise_level(*system_->model);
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
