#include "bbpflow/volterra/equation.hpp"
#include "core/bracket.hpp"
#include "core/require.hpp"

#include <boost/math/quadrature/gauss.hpp>
#include <boost/math/quadrature/tanh_sinh.hpp>

namespace bbpflow {
namespace {

/// The kernel's integrals over each interval, against the hats of its near and far ends.
struct Moments {
  Vector near;
  Vector far;

  /// On intervals twice as long.
  [[nodiscard]] Moments coarsened() const {
    const auto even = Eigen::seq(0, Eigen::last, 2);
    const auto odd = Eigen::seq(1, Eigen::last, 2);
    const Vector middle = (far(even) + near(odd)) / 2;
    return {near(even) + middle, far(odd) + middle};
  }
};

Moments kernel_moments(const std::function<double(double)>& kernel, double step, Index intervals) {
  namespace quadrature = boost::math::quadrature;
  Moments moments{Vector(intervals), Vector(intervals)};
  for (Index j = 0; j < intervals; ++j) {
    const auto integral = [&](bool far) {
      const auto integrand = [&](double x) {
        const double value = kernel(step * (static_cast<double>(j) + x));
        detail::require_non_negative("kernel", value);
        return step * value * (far ? x : 1 - x);
      };
      // The first interval may hold a singularity, or decays far shorter than itself.
      return j == 0
                 ? quadrature::tanh_sinh<double>(15, 1e-100).integrate(integrand, 0.0, 1.0, 1e-12)
                 : quadrature::gauss<double, 10>::integrate(integrand, 0.0, 1.0);
    };
    moments.near[j] = integral(false);
    moments.far[j] = integral(true);
  }
  return moments;
}

/// The risks, up to any point at which the rule has no finite solution.
Vector march(const Vector& forcing, const Moments& moments, const Control& control) {
  const Index intervals = moments.near.size();
  const double power = (1 + control.exponent) / 2;
  // The weights of earlier points but the first, with the latest last.
  const Vector memory =
      (moments.near.tail(intervals - 1) + moments.far.head(intervals - 1)).reverse();
  const double own = control.eta * moments.near[0];
  Vector risks = forcing;
  Vector sources = forcing.array().pow(power);
  for (Index n = 1; n <= intervals; ++n) {
    const double known =
        forcing[n] + (control.eta * ((moments.far[n - 1] * sources[0]) +
                                     memory.tail(n - 1).dot(sources.segment(1, n - 1))));
    const auto miss = [&](double risk) { return risk - known - (own * std::pow(risk, power)); };
    double high = 2 * known;
    while (miss(high) < 0) {
      high *= 2;
    }
    if (!std::isfinite(high)) {
      return risks.head(n);
    }
    risks[n] = detail::bracket_root(miss, known, high, 1e-15);
    sources[n] = std::pow(risks[n], power);
  }
  return risks;
}

} // namespace

Result<GridSolution> solve_by_product_integration(const VolterraEquation& equation, double end,
                                                  Index intervals) {
  const Control control = Policy(equation.control).at(0, {});
  detail::require(equation.forcing && equation.kernel, "equation", "needs a forcing and a kernel");
  detail::require_positive("end", end);
  detail::require(intervals >= 2 && intervals <= 1'000'000 && intervals % 2 == 0, "intervals",
                  "must be even, from 2 to a million, but is {}", intervals);
  const double step = end / static_cast<double>(intervals);
  const Vector tau = Vector::LinSpaced(intervals + 1, 0, end);
  const Vector forcing = tau.unaryExpr([&](double at) {
    const double value = equation.forcing(at);
    detail::require_non_negative("forcing", value);
    return value;
  });
  const Moments moments = kernel_moments(equation.kernel, step, intervals);
  const auto even = Eigen::seq(0, Eigen::last, 2);
  const Vector risk = march(forcing, moments, control);
  const Vector coarse = march(forcing(even), moments.coarsened(), control);

  GridSolution solution{tau.head(risk.size()), Vector::Zero(risk.size()), risk, HUGE_VAL};
  const Vector pace = risk.array().pow((1 - control.exponent) / 2);
  for (Index n = 1; n < risk.size(); ++n) {
    solution.time[n] = solution.time[n - 1] + (step * (pace[n - 1] + pace[n]) / 2);
  }
  if (risk.size() <= intervals || 2 * coarse.size() <= intervals) {
    return {std::move(solution),
            {Status::Code::diverged, "the risk is not finite; reduce eta, or refine the grid"}};
  }
  solution.error = ((coarse - risk(even)).array().abs() /
                    risk(even).array().max(std::numeric_limits<double>::min()))
                       .maxCoeff() /
                   3;
  return {std::move(solution), {}};
}

} // namespace bbpflow
