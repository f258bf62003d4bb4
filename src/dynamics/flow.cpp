#include "bbpflow/dynamics/flow.hpp"

#include "dynamics/flow_system.hpp"
#include "dynamics/rank_watch.hpp"

#include <algorithm>

namespace bbpflow {

class Flow::Integrator {
public:
  virtual ~Integrator() = default;
  virtual void advance(double end) = 0;
  [[nodiscard]] virtual FrameState state_at(double when) const = 0;
  [[nodiscard]] virtual const FlowWork& work() const = 0;

  double time = 0;
  double previous_time = 0;
  Status status;
  std::optional<double> eps;
  std::optional<double> settled_at;
};

namespace {

/// The least risk of a student of this rank. It keeps the strongest modes that the start touches,
/// each with the eigenvalue mu_i - (tr E)/2; a mode with no overlap at all never gains any.
double least_risk(const FrameState& start, Index rank) {
  const Vector& strengths = start.teacher().strengths();
  std::vector<double> touched;
  double missed = 0;
  double missed_squares = 0;
  const auto miss = [&](double strength) {
    missed += strength;
    missed_squares += strength * strength;
  };
  for (Index i = 0; i < start.modes(); ++i) {
    if (start.factor().row(i).isZero(0)) {
      miss(strengths[i]);
    } else {
      touched.push_back(strengths[i]);
    }
  }
  std::ranges::sort(touched, std::greater{});
  std::for_each(touched.begin() + std::min(rank, std::ssize(touched)), touched.end(), miss);
  return missed_squares + (missed * missed / static_cast<double>(rank + 2));
}

/// Whether the filter's slope is unbounded at a zero gradient. Such a flow ends up sliding, with
/// steps that shrink for good, so it is given up early.
bool has_kink(const FlowOptions& options) {
  const auto* power = std::get_if<PowerFilter>(&options.filter);
  return power != nullptr ? power->eps == 0 && options.policy.constant_exponent() != 1
                          : std::holds_alternative<NewtonSchulzFilter>(options.filter);
}

template <class Scalar>
class TypedIntegrator final : public Flow::Integrator {
public:
  TypedIntegrator(const FrameState& start, const FlowOptions& options)
      : system_(start, options), solver_(system_, system_.start()), rank_watch_(options.tolerance),
        least_progress_(has_kink(options) ? 1.5 : 1.001) {
    const Vector& strengths = start.teacher().strengths();
    const double weakest = strengths.minCoeff();
    settled_risk_ = (least_risk(start, system_.rank()) * (1 + 1e-14)) +
                    options.tolerance * std::min(1e-5 * strengths.squaredNorm(), weakest * weakest);
    if (system_.rank() == 0) {
      settled_at = 0;
    }
  }

  void advance(double end) override {
    if (!settled_at && has_settled(end)) {
      settled_at = time;
    }
    if (settled_at) {
      previous_time = std::exchange(time, end);
      return;
    }
    if (time >= breakpoint_) {
      breakpoint_ = system_.policy().next_breakpoint(time);
      system_.set_next_breakpoint(breakpoint_);
      solver_.forget_slope();
      milestone_evaluations_ = work().evaluations;
    }
    if (work().steps % 8 == 0 &&
        !rank_watch_.inspect(system_.factor(solver_.state()), system_.row_sizes(solver_.state()))) {
      status = {
          Status::Code::unresolved,
          fmt::format("by t = {:.6g} a direction of the student has shrunk below the tolerance "
                      "and grown back, at a time that the tolerance chose; use a smaller start, "
                      "a larger eps or exponent, or a simulation",
                      time)};
      return;
    }
    if (is_crawling() || !solver_.advance(std::min(end, breakpoint_))) {
      status = {Status::Code::stalled,
                fmt::format("the flow stalled at t = {:.6g}, where it is too stiff to follow: {}",
                            time,
                            eps ? "raise eps (leave it unset for a safe value), or end earlier"
                                : "the filter needs a finite slope at zero")};
      return;
    }
    previous_time = std::exchange(time, static_cast<double>(solver_.time()));
  }

  [[nodiscard]] FrameState state_at(double when) const override {
    const auto x = when >= time ? solver_.state() : solver_.state_at(when);
    return system_.state(rank_watch_.cleaned(system_.factor(x), system_.row_sizes(x)));
  }

  [[nodiscard]] const FlowWork& work() const override { return solver_.work(); }

private:
  // The risk never rises, so once it is this close to its least value the rest is known.
  [[nodiscard]] bool has_settled(double end) const {
    constexpr double affordable_stiffness = 1e6;
    return solver_.spectral_radius() * (end - time) > affordable_stiffness &&
           work().steps % 8 == 0 && state_at(time).risk() <= settled_risk_;
  }

  /// Whether 30,000 evaluations have passed without the clock growing by least_progress_.
  bool is_crawling() {
    if (time > least_progress_ * milestone_time_) {
      milestone_time_ = time;
      milestone_evaluations_ = work().evaluations;
    }
    return work().evaluations - milestone_evaluations_ > 30'000;
  }

  detail::FlowSystem<Scalar> system_;
  detail::SwitchingSolver<Scalar> solver_;
  detail::RankWatch rank_watch_;
  double least_progress_;
  double settled_risk_;
  double breakpoint_ = 0;
  double milestone_time_ = 0;
  Index milestone_evaluations_ = 0;
};

} // namespace

double default_flow_eps(const FrameState& start) {
  const auto gradient_scale = [&](double strength) {
    return 4 * strength * std::sqrt(strength / static_cast<double>(start.width()));
  };
  const Vector& strengths = start.teacher().strengths();
  const double wanted = std::min(1e-3 * detail::spectral_norm(start.gradient()),
                                 1e-2 * gradient_scale(strengths.minCoeff()));
  return std::max(wanted, 1e-8 * gradient_scale(strengths.maxCoeff()));
}

Flow::Flow(const FrameState& start, const FlowOptions& options) {
  detail::require(options.precision != Precision::float32, "precision",
                  "a flow runs in double or extended precision");
  detail::require_workable_size(start);
  const bool extended = options.precision == Precision::extended;
  detail::require_between("tolerance", options.tolerance, extended ? 1e-16 : 1e-13, 1e-2);
  detail::require_memory(detail::flow_bytes(start, options.precision),
                         "reduce the width or the number of modes");

  FlowOptions resolved = options;
  auto* power = std::get_if<PowerFilter>(&resolved.filter);
  if (power != nullptr && !power->eps) {
    power->eps = default_flow_eps(start);
  }
  if (extended) {
    integrator_ = std::make_unique<TypedIntegrator<long double>>(start, resolved);
  } else {
    integrator_ = std::make_unique<TypedIntegrator<double>>(start, resolved);
  }
  integrator_->eps = power != nullptr ? power->eps : std::nullopt;
}

Flow::Flow(Flow&& other) noexcept = default;
Flow& Flow::operator=(Flow&& other) noexcept = default;
Flow::~Flow() = default;

bool Flow::advance(double end) {
  detail::require(end > time() && std::isfinite(end), "end",
                  "must be finite and later than t = {}, but is {}", time(), end);
  if (status().ok()) {
    integrator_->advance(end);
  }
  return status().ok();
}

FrameState Flow::state_at(double time) const {
  const bool failed = !status().ok(); // failed trials have overwritten the dense output
  detail::require_between("time", time, failed ? this->time() : integrator_->previous_time,
                          this->time());
  return integrator_->state_at(time);
}

double Flow::time() const {
  return integrator_->time;
}

const Status& Flow::status() const {
  return integrator_->status;
}

const FlowWork& Flow::work() const {
  return integrator_->work();
}

std::optional<double> Flow::eps() const {
  return integrator_->eps;
}

std::optional<double> Flow::settled_at() const {
  return integrator_->settled_at;
}

Result<FlowPath> solve_flow(const FrameState& start, const std::vector<double>& times,
                            const FlowOptions& options, const FlowObservers& observers) {
  detail::require_increasing("times", times);
  detail::require_memory(5 * detail::matrix_bytes(std::ssize(times), start.modes() + 8),
                         "ask for fewer times");
  Flow flow(start, options);
  FlowPath path;
  for (const double time : times) {
    while (flow.time() < time && flow.advance(times.back())) {
      if (observers.progress) {
        observers.progress(flow.time() / times.back());
      }
    }
    if (!flow.status().ok()) {
      break;
    }
    const FrameState state = flow.state_at(time);
    path.points.push_back({.time = time, .risk = state.risk(), .overlaps = state.overlaps()});
    if (observers.state) {
      observers.state(time, state);
    }
  }
  path.eps = flow.eps();
  path.settled_at = flow.settled_at();
  path.work = flow.work();
  return {std::move(path), flow.status()};
}

} // namespace bbpflow
