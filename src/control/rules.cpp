#include "bbpflow/volterra/front.hpp"
#include "control/dynamics.hpp"
#include "core/minimize.hpp"
#include "core/require.hpp"

#include <boost/math/quadrature/gauss.hpp>

#include <algorithm>
#include <numeric>

namespace bbpflow {
namespace {

double front_slope(const Vector& strengths, const Vector& outstanding) {
  const Index modes = strengths.size();
  detail::require(modes >= 3, "modes", "a front's slope needs three, but there are {}", modes);
  std::vector<Index> order(modes);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](Index i) { return strengths[i]; });
  Vector left(modes); // from each rank on
  double sum = 0;
  for (Index rank = modes - 1; rank >= 0; --rank) {
    left[rank] = sum += outstanding[order[rank]];
  }
  Window window = window_between(left, 0.1 * sum, 0.9 * sum);
  window.first = std::clamp<Index>(window.first - 1, 0, modes - 3);
  window.end = std::max(window.end, window.first + 3);
  return fit_front(strengths, strengths, window, 1e300).whole.laws.zeta;
}

double local_cost(const Situation& now, double weight, double exponent) {
  return weight > 0 ? weight * now.denoiser().cost(exponent) : 0;
}

detail::Minimum least_energy(const Situation& now, double weight) {
  return detail::minimize_between(
      [&](double exponent) { return local_cost(now, weight, exponent) + now.price(exponent); }, 0,
      1);
}

void validate(const Energy& energy) {
  detail::require_between("beta", energy.beta, 0, 1e12);
  detail::require_between("local_weight", energy.local_weight, 0, 1e12);
}

} // namespace

Vector detail::outstanding(const FrameState& state) {
  return state.teacher().strengths().array().square() * (1 - state.overlaps().array());
}

Situation detail::situation(const Teacher& teacher, std::function<Denoiser()> denoiser,
                            std::function<Vector()> outstanding,
                            std::function<double(double)> price) {
  return {[build = std::move(denoiser), built = std::make_shared<std::optional<Denoiser>>()]()
              -> const Denoiser& { return *built ? **built : built->emplace(build()); },
          [&teacher, read = std::move(outstanding)] {
            return front_slope(teacher.strengths(), read());
          },
          std::move(price)};
}

Rule adiabatic_rule() {
  return [](const Situation& now) {
    const double zeta = now.front_slope();
    return zeta > 1 ? PowerLaws{zeta, zeta}.best_exponent() : 0;
  };
}

Rule local_rule() {
  return [](const Situation& now) { return now.denoiser().best_exponent(); };
}

Rule amp_rule() {
  return [](const Situation& now) { return now.denoiser().projection().exponent(); };
}

Rule hard_rule(const Energy& energy) {
  validate(energy);
  return [energy](const Situation& now) { return least_energy(now, energy.local_weight).place; };
}

Rule boltzmann_rule(const Energy& energy) {
  validate(energy);
  return [energy](const Situation& now) { return gibbs_law(now, energy).mean; };
}

// Gauss's rule on intervals that halve towards the least energy, until the law is flat on the last.
GibbsLaw gibbs_law(const Situation& situation, const Energy& energy) {
  validate(energy);
  const double beta = energy.beta;
  const double local_weight = energy.local_weight;
  using Gauss = boost::math::quadrature::gauss<double, 6>;
  const detail::Minimum least = least_energy(situation, local_weight);
  const auto excess = [&](double exponent, double price) {
    return beta * (local_cost(situation, local_weight, exponent) + price - least.value);
  };
  std::vector<std::array<double, 3>> points; // exponent, price and log weight
  for (const double end : {0.0, 1.0}) {
    for (double outer = end - least.place; outer != 0;) {
      const double middle = least.place + (outer / 2);
      const double rise = excess(middle, situation.price(middle));
      const double inner = rise < 0.5 || std::abs(outer) < 1e-9 ? 0 : outer / 2;
      for (std::size_t i = 0; i < 2 * Gauss::weights().size() && (rise < 30 || inner == 0); ++i) {
        const double x = (i % 2 == 0 ? 1 : -1) * Gauss::abscissa()[i / 2];
        const double exponent = least.place + std::lerp(inner, outer, (1 + x) / 2);
        const double price = situation.price(exponent);
        points.push_back({exponent, price,
                          std::log(std::abs(outer - inner) * Gauss::weights()[i / 2]) -
                              excess(exponent, price)});
      }
      outer = inner;
    }
  }

  const Eigen::Map<const Eigen::Array3Xd> table(points.front().data(), 3, std::ssize(points));
  Eigen::ArrayXd weights = (table.row(2) - table.row(2).maxCoeff()).exp();
  weights /= weights.sum();
  const auto centred = [&](const Eigen::ArrayXd& values) -> Eigen::ArrayXd {
    return values - (weights * values).sum();
  };
  const Eigen::ArrayXd exponents = centred(table.row(0));
  const Eigen::ArrayXd prices = centred(table.row(1));
  const double variance = (weights * exponents.square()).sum();
  const double slope = variance > 0 ? (weights * exponents * prices).sum() / variance : 0;
  return {std::clamp(table(0, 0) - exponents[0], 0.0, 1.0), std::sqrt(variance), slope,
          beta * std::sqrt((weights * (prices - slope * exponents).square()).sum())};
}

Policy closed_loop(Rule rule, const ClosedLoop& loop) {
  detail::require(rule != nullptr, "rule", "has no function");
  return Policy([rule = std::move(rule), loop](double, const Policy::CurrentState& current) {
    const FrameState state = current();
    const auto no_price = [](double) -> double {
      throw InvalidInput(
          "rule", "needs the future price, which only a sweep gives; make a schedule with control");
    };
    return Control{rule(detail::situation(
                       state.teacher(),
                       [&] { return Denoiser::at(state, loop.batch, loop.eps, loop.denoiser); },
                       [&] { return detail::outstanding(state); }, no_price)),
                   loop.eta};
  });
}

Policy closed_loop(DenoisingFilter filter, double exponent, const ClosedLoop& loop) {
  return Policy([=](double, const Policy::CurrentState& current) {
    const Denoiser denoiser = Denoiser::at(current(), loop.batch, loop.eps, loop.denoiser);
    return Control{exponent, loop.eta,
                   std::make_shared<CustomFilter>(filter == DenoisingFilter::full
                                                      ? denoiser.full_filter()
                                                      : denoiser.blockwise_filter())};
  });
}

} // namespace bbpflow
