#include "bbpflow/model/separated_state.hpp"
#include "model/shape.hpp"
#include "volterra/mode_solver.hpp"
#include "volterra/step_clock.hpp"

#include <algorithm>

namespace bbpflow {
namespace {

using detail::ModeSolver;
using detail::ModeSystem;
using detail::require;

/// Follows what a model's equations neglect along their solution.
class ValidityWatch {
public:
  ValidityWatch(const ModeSystem& system, const Policy& policy, bool in_tau)
      : system_(system), fuller_(system, policy, {in_tau, 1e-3, true}) {
    validity_.aspect =
        static_cast<double>(system.start.size()) / static_cast<double>(system.model->dim);
    validity_.excess = system.start_excess;
  }

  template <class Solver>
  void observe(Solver& solver) {
    if (solver.risk() == 0) {
      return;
    }
    const Eigen::ArrayXd survival = solver.survival();
    const Eigen::ArrayXd response = solver.response();
    const auto strengths = system_.modes.nodes().array();
    raise(validity_.distance,
          (system_.typical_distance.array() * survival + response / strengths).maxCoeff());
    raise(validity_.share,
          (system_.typical_start.array() * survival + 2 * strengths * response).maxCoeff() /
              solver.risk());
    const double sum =
        system_.start_sums.dot(survival.matrix()) + system_.counts.dot(response.matrix());
    const Eigen::ArrayXd typical =
        system_.typical_start.array() / (2 * strengths) * survival + response;
    raise(validity_.excess,
          ((sum * sum / 2) + (system_.counts.array() * typical.square()).sum()) / solver.risk());
    raise(validity_.contraction, solver.contraction());
    validity_.signal = validity_.share * static_cast<double>(system_.model->batch) /
                       static_cast<double>(system_.model->dim);
  }

  const VolterraValidity& at(double position, double risk) {
    const double fuller = fuller_.reach(position) ? fuller_.risk() : HUGE_VAL;
    raise(validity_.bias, fuller == risk ? 0 : std::abs((fuller / risk) - 1));
    return validity_;
  }

private:
  static void raise(double& largest, double value) { largest = std::max(largest, value); }

  const ModeSystem& system_;
  ModeSolver<double> fuller_;
  VolterraValidity validity_;
};

void validate(const VolterraProblem& problem, const std::vector<double>& reports,
              const VolterraOptions& options) {
  const char* name =
      std::array{"steps", "times", "taus"}.at(static_cast<std::size_t>(options.clock));
  detail::require_increasing(name, reports);
  detail::require_between(name, reports.back(), 0, 1e100);
  const Policy& policy = options.policy;
  require(!policy.has_callback(), "policy", "must be a constant or a schedule here");
  detail::require_between("eta", *policy.largest_eta(), 1e-100, 1e100);
  require(options.clock != Clock::tau || !policy.schedule(), name,
          "tau is the clock of a constant exponent and step size; with a schedule, ask for steps");
  require(problem.model() != nullptr || policy.constant_exponent(), "schedule",
          "changes a, but coefficients of your own hold at one exponent");
  require(options.precision != Precision::float32, "precision", "must be double or extended");
  detail::require_between("tolerance", options.tolerance,
                          options.precision == Precision::extended ? 1e-14 : 1e-11, 1e-3);
}

Status stability(const VolterraProblem& problem, const Policy& policy) {
  const Control control = policy.at(0, {});
  const double limit = problem.stability_limit(control.exponent);
  if (policy.schedule() || control.eta < limit) {
    return {};
  }
  return {Status::Code::diverged,
          fmt::format("the risk grows without bound; reduce eta from {} to below {:.6g}",
                      control.eta, limit)};
}

template <class Scalar>
Result<VolterraCurve> solve(const VolterraProblem& problem, const std::vector<double>& reports,
                            const VolterraOptions& options, const VolterraObservers& observers) {
  const ModeSystem& system = problem.system();
  const bool in_tau = options.clock == Clock::tau;
  const detail::StepClock clock(options.policy);
  ModeSolver<Scalar> solver(system, options.policy, {in_tau, options.tolerance});
  ModeSolver<Scalar> rougher(system, options.policy, {in_tau, 30 * options.tolerance});
  const double least_error =
      (5 * options.tolerance) + (system.modes.is_exact() ? 0 : detail::Compression::accuracy);
  std::optional<ValidityWatch> watch;
  if (system.model) {
    watch.emplace(system, options.policy, in_tau).observe(solver);
  }

  VolterraCurve curve;
  for (const double report : reports) {
    const double end = options.clock == Clock::steps ? clock.time(report) : report;
    while (solver.position() < end && solver.advance(end)) {
      if (watch) {
        watch->observe(solver);
      }
    }
    if (!solver.status().ok()) {
      break;
    }
    const double risk = solver.risk();
    const VolterraPoint& point = curve.points.emplace_back(VolterraPoint{
        .step = options.clock == Clock::steps ? report : clock.steps(solver.time()),
        .time = solver.time(),
        .tau = solver.tau(),
        .risk = risk,
        .error =
            rougher.reach(end) ? std::abs(rougher.risk() - risk) + (least_error * risk) : HUGE_VAL,
        .validity = watch ? std::optional(watch->at(end, risk)) : std::nullopt});
    curve.last.emplace(problem, solver.survival(), solver.response());
    if (observers.state) {
      observers.state(point, *curve.last);
    }
    if (observers.progress) {
      observers.progress(static_cast<double>(curve.points.size()) /
                         static_cast<double>(reports.size()));
    }
  }
  curve.evaluations = solver.evaluations();
  const Status unstable = stability(problem, options.policy);
  return {std::move(curve), unstable.ok() ? solver.status() : unstable};
}

const VolterraModel& model_of(const VolterraProblem& problem) {
  require(problem.model() != nullptr, "state", "coefficients of your own come with no weights");
  return *problem.model();
}

} // namespace

std::vector<Indicator> VolterraValidity::indicators() const {
  return {{"aspect", "k/d", aspect, 0.05},
          {"distance", "the largest chi_i/mu_i", distance, 0.25},
          {"excess", "the relative excess of the risk over q", excess, 0.05},
          {"contraction", "the share of a mode's scale that one step removes", contraction, 0.25},
          {"share", "the largest share of one mode in the risk", share, HUGE_VAL},
          {"signal", "a mode's gradient signal over its noise", signal, 1},
          {"bias", "the estimated relative bias from modes with a large share", bias, 0.1}};
}

double VolterraCurve::relative_error() const {
  double largest = 0;
  for (const VolterraPoint& point : points) {
    largest = std::max(largest, point.risk > 0 ? point.error / point.risk : 0);
  }
  return largest;
}

std::vector<Indicator> VolterraCurve::indicators() const {
  return !points.empty() && points.back().validity ? points.back().validity->indicators()
                                                   : std::vector<Indicator>{};
}

Vector VolterraState::survival() const {
  return problem_.system().modes.scatter(survival_).cwiseMax(0).cwiseMin(1);
}

Vector VolterraState::scales() const {
  const ModeSystem& system = problem_.system();
  Vector noise = system.modes.scatter(response_).cwiseMax(0);
  if (!system.model) {
    noise.array() *= system.gains.array();
  }
  return system.start.cwiseProduct(survival()) + noise;
}

FrameState VolterraState::frame() const {
  const VolterraModel& model = model_of(problem_);
  return SeparatedState::near_teacher(model.teacher, model.dim, scales()).frame();
}

std::optional<Front> VolterraState::front() const {
  if (problem_.model() == nullptr || problem_.start().minCoeff() == 0) {
    return std::nullopt;
  }
  const Window window = window_between(1 - survival().array(), 0.1, 0.99);
  if (window.size() < 3) {
    return std::nullopt;
  }
  return fit_front(problem_.model()->teacher.strengths(), problem_.start(), window);
}

Result<VolterraCurve> solve_volterra(const VolterraProblem& problem,
                                     const std::vector<double>& reports,
                                     const VolterraOptions& options,
                                     const VolterraObservers& observers) {
  validate(problem, reports, options);
  return options.precision == Precision::extended
             ? solve<long double>(problem, reports, options, observers)
             : solve<double>(problem, reports, options, observers);
}

} // namespace bbpflow
