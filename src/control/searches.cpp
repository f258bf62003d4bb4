#include "control/sweep.hpp"
#include "core/require.hpp"

#include <Eigen/Cholesky>

#include <deque>
#include <span>

namespace bbpflow::detail {
namespace {

using Pairs = std::deque<std::pair<Vector, Vector>>;

Vector within_bounds(const Vector& exponents) {
  return exponents.cwiseMax(0).cwiseMin(1);
}

Status not_converged(const Search& search, const std::string& why) {
  return {Status::Code::unresolved,
          fmt::format("the sweep did not converge after {} rounds: {}", search.sweeps, why)};
}

/// Shows how far a quantity has fallen from one towards its tolerance.
void show(const SweepOptions& options, double size, double tolerance) {
  if (options.progress) {
    options.progress(std::clamp(std::log(size) / std::log(tolerance), 0.0, 1.0));
  }
}

/// The Hessian's diagonal from the prices alone, raised so that no knot moves by more than a
/// quarter.
Vector local_curvatures(Sweep& sweep, const Vector& exponents, const Vector& gradient) {
  constexpr double reach = 0.01;
  Vector curvatures(exponents.size());
  for (Index knot = 0; knot < exponents.size(); ++knot) {
    const auto price = sweep.situation(knot).price;
    const double middle = std::clamp(exponents[knot], reach, 1 - reach);
    const double bend =
        (price(middle - reach) - (2 * price(middle)) + price(middle + reach)) / (reach * reach);
    curvatures[knot] =
        std::max({sweep.share(knot) * std::abs(bend), 4 * std::abs(gradient[knot]), 1e-200});
  }
  return curvatures;
}

/// Newton's step on the knots that no bound holds, with that diagonal and BFGS's updates.
Vector descent(const Vector& exponents, const Vector& gradient, const Vector& curvatures,
               const Pairs& secants) {
  Matrix hessian = curvatures.asDiagonal();
  for (const auto& [step, change] : secants) {
    const Vector image = hessian * step;
    hessian += change * change.transpose() / change.dot(step) -
               image * image.transpose() / image.dot(step);
  }
  std::vector<Index> loose;
  for (Index knot = 0; knot < exponents.size(); ++knot) {
    if (gradient[knot] > 0 ? exponents[knot] > 0 : gradient[knot] < 0 && exponents[knot] < 1) {
      loose.push_back(knot);
    }
  }
  const std::span<const Index> free(loose);
  Vector direction = Vector::Zero(exponents.size());
  const Vector solved = Matrix(hessian(free, free)).ldlt().solve(-Vector(gradient(free)));
  direction(free) = solved.cwiseMax(-0.5).cwiseMin(0.5);
  return direction;
}

} // namespace

void minimize_cost(Sweep& sweep, const Cost& cost, const SweepOptions& options, Search& search) {
  constexpr double tolerance = 1e-6;
  Vector& exponents = search.exponents;
  double value = sweep.forward(exponents);
  const double scale = cost.log_risk > 0 ? cost.log_risk : std::abs(value);
  Pairs secants;
  Vector last_step;
  Vector last_gradient;
  while (search.sweeps < options.most_sweeps && std::isfinite(value)) {
    const Vector gradient = sweep.backward();
    ++search.sweeps;
    if (last_step.size() > 0 && last_step.dot(gradient - last_gradient) > 0) {
      secants.emplace_back(last_step, gradient - last_gradient);
    }
    if (secants.size() > 30) {
      secants.pop_front();
    }
    const Vector curvatures = local_curvatures(sweep, exponents, gradient);
    // What moving each knot by itself would still gain.
    const double room = -gradient.dot(
        within_bounds(exponents + descent(exponents, gradient, curvatures, {})) - exponents);
    if (room > 100 * scale && last_step.size() == 0 && exponents.minCoeff() < 1) {
      // The start zigzags chaotically. Near its floor, a larger exponent takes shorter steps.
      exponents = within_bounds(exponents.array() + 0.1);
      value = sweep.forward(exponents);
      continue;
    }
    if (room <= tolerance * scale) {
      return;
    }
    show(options, room / scale, tolerance);

    const auto moves = [&](const Vector& direction) {
      for (double length = 1; length > 1e-6; length /= 3) {
        const Vector trial = within_bounds(exponents + length * direction);
        const double promised = gradient.dot(trial - exponents);
        if (const double found = promised < 0 ? sweep.forward(trial) : HUGE_VAL;
            found < value + (1e-4 * promised)) {
          last_step = trial - std::exchange(exponents, trial);
          value = found;
          return true;
        }
      }
      return false;
    };
    if (!moves(descent(exponents, gradient, curvatures, secants))) {
      secants.clear();
      if (!moves(descent(exponents, gradient, curvatures, secants))) {
        search.status = not_converged(
            search,
            fmt::format("no step gives the gain of {:.2g} that its gradient promises, as happens "
                        "once training steps are long enough to zigzag; reduce eta or the steps",
                        room));
        return;
      }
    }
    last_gradient = gradient;
  }
  search.status =
      not_converged(search, std::isfinite(value) ? "the cost was still falling; allow more sweeps"
                                                 : "its path diverges; reduce eta");
}

// Each knot has its own damping, from the secant of its last two misses. Where a rule jumps, there
// is no fixed point, and the knot is settled once it has bracketed the jump.
void settle_rule(Sweep& sweep, const Rule& rule, const SweepOptions& options, Search& search) {
  using Array = Eigen::ArrayXd;
  constexpr double tolerance = 1e-3;
  Vector& exponents = search.exponents;
  Vector sound = exponents; // the last whose path did not diverge
  Array last_miss = Array::Zero(exponents.size());
  Array damping = Array::Constant(exponents.size(), 0.7);
  Array since_reversal = Array::Constant(exponents.size(), HUGE_VAL);
  double size = 1;
  for (; search.sweeps < options.most_sweeps; show(options, size, tolerance)) {
    ++search.sweeps;
    if (!std::isfinite(sweep.forward(exponents))) {
      exponents = (exponents + sound) / 2;
      continue;
    }
    sound = exponents;
    const Array miss = Array::NullaryExpr(exponents.size(), [&](Index knot) {
      return rule(sweep.situation(knot)) - exponents[knot];
    });
    const Array ratio = (last_miss.abs() > tolerance / 10).select(miss / last_miss, 0);
    damping = (damping / (1 - ratio).max(0.8).min(3)).min(1);
    since_reversal = (ratio < 0).select(0, since_reversal + 1);
    size = (since_reversal < 10).select(damping * miss, miss).abs().maxCoeff();
    if (size <= tolerance) {
      return;
    }
    exponents = within_bounds(exponents.array() + damping * miss);
    last_miss = miss;
  }
  exponents = sound;
  search.status = not_converged(
      search,
      fmt::format("the rule still moves an exponent by {:.2g}; allow more sweeps or knots", size));
}

} // namespace bbpflow::detail
