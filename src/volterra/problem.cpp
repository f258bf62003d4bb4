#include "bbpflow/core/files.hpp"
#include "core/bracket.hpp"
#include "core/require.hpp"
#include "volterra/mode_system.hpp"

#include <algorithm>

namespace bbpflow {
namespace {

using detail::ModeSystem;

ModeCoefficients at_nodes(const ModeSystem& system, double exponent, double risk) {
  detail::require_between("exponent", exponent, 0, 1);
  detail::require_between("risk", risk, detail::least_risk, detail::largest_risk);
  return detail::NodeCoefficients(system).at(exponent, risk);
}

bool depends_on_risk(const ModeSystem& system, double exponent) {
  return system.model && system.model->eps > 0 && exponent < 1;
}

} // namespace

double VolterraModel::noise_level() const {
  return 8 * static_cast<double>(dim) / static_cast<double>(batch) /
         static_cast<double>(teacher.modes());
}

ModeCoefficients VolterraModel::coefficients(double exponent, double risk) const {
  const ModeSystem system(*this, teacher.strengths());
  const ModeCoefficients nodes = at_nodes(system, exponent, risk);
  return {system.modes.scatter(nodes.drift), system.modes.scatter(nodes.volatility)};
}

VolterraProblem::VolterraProblem(VolterraModel model, Vector start)
    : system_(std::make_shared<ModeSystem>(std::move(model), std::move(start))) {}

VolterraProblem::VolterraProblem(const FrameState& start, Index batch, double eps) {
  auto system = std::make_shared<ModeSystem>(
      VolterraModel{start.teacher(), start.dim(), batch, eps}, mode_scales(start));
  system->start_excess = std::abs((start.risk() / system->start_weights.sum()) - 1);
  system_ = std::move(system);
}

VolterraProblem::VolterraProblem(const SeparatedState& start, Index batch, double eps)
    : VolterraProblem(start.is_near_teacher()
                          ? VolterraProblem(VolterraModel{start.teacher(), start.dim(), batch, eps},
                                            start.bulk().cwiseAbs2() / start.width())
                          : VolterraProblem(start.frame(), batch, eps)) {}

VolterraProblem::VolterraProblem(ModeCoefficients coefficients, const Vector& weights, Vector start)
    : system_(std::make_shared<ModeSystem>(std::move(coefficients), weights, std::move(start))) {}

VolterraProblem VolterraProblem::parse(std::string_view text, const std::string& source) {
  const std::vector<std::string> names{"delta", "nu", "w", "chi0", "mode"};
  const auto columns = parse_named_columns(text, source, names, "delta, nu, w and chi0");
  const auto column = [&](std::size_t i) -> Vector {
    detail::require(!columns[i].empty(), names[i], "is missing");
    return Eigen::Map<const Vector>(columns[i].data(), std::ssize(columns[i]));
  };
  try {
    return {ModeCoefficients{column(0), column(1)}, column(2), column(3)};
  } catch (const InvalidInput& error) {
    throw InvalidInput(source, fmt::format("the column {} {}", error.subject(), error.problem()));
  }
}

const VolterraModel* VolterraProblem::model() const {
  return system_->model ? &*system_->model : nullptr;
}

const Vector& VolterraProblem::start() const {
  return system_->start;
}

double VolterraProblem::initial_risk() const {
  return system_->start_weights.sum();
}

VolterraEquation VolterraProblem::equation(const Control& control) const {
  detail::require(!depends_on_risk(*system_, control.exponent), "eps",
                  "makes the coefficients depend on the risk, so there is no forcing or kernel");
  const ModeCoefficients nodes = at_nodes(*system_, control.exponent, 1);
  const auto decay_of = [&](Vector weights) {
    return [weights = std::move(weights), drift = nodes.drift](double tau) {
      // Eigen's exponential stops short of zero.
      const Eigen::ArrayXd exponents = -2 * tau * drift;
      return weights.dot((exponents > -700).select(exponents.exp(), 0).matrix());
    };
  };
  return {decay_of(system_->start_weights),
          decay_of(system_->noise_weights.cwiseProduct(nodes.volatility)), control};
}

// At rest, q^((1 - a)/2) = eta sum_i w_i nu_i / (2 delta_i).
double VolterraProblem::eta_for_floor(double exponent, double risk) const {
  const ModeCoefficients nodes = at_nodes(*system_, exponent, risk);
  return 2 * std::pow(risk, (1 - exponent) / 2) /
         system_->noise_weights.dot(nodes.volatility.cwiseQuotient(nodes.drift));
}

double VolterraProblem::noise_floor(const Control& control) const {
  detail::require_positive("eta", control.eta);
  const auto room = [&](double risk) {
    return std::log(eta_for_floor(control.exponent, risk) / control.eta);
  };
  if (room(detail::least_risk) > 0) {
    return 0;
  }
  if (room(detail::largest_risk) <= 0) {
    return HUGE_VAL;
  }
  const auto risk_at = [](double logarithm) {
    return std::clamp(std::exp(logarithm), detail::least_risk, detail::largest_risk);
  };
  return risk_at(detail::bracket_root([&](double logarithm) { return room(risk_at(logarithm)); },
                                      std::log(detail::least_risk) - 1,
                                      std::log(detail::largest_risk) + 1, 1e-14, 1));
}

double VolterraProblem::stability_limit(double exponent) const {
  detail::require_between("exponent", exponent, 0, 1);
  return exponent == 1 ? eta_for_floor(1, 1) : HUGE_VAL;
}

} // namespace bbpflow
