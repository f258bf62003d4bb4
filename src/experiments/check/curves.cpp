// The links that predict a path. Each replica is paired with a prediction from its own start.
#include "bbpflow/dynamics/mean_field.hpp"
#include "bbpflow/volterra/solve.hpp"
#include "core/replica_loop.hpp"
#include "experiments/check/links.hpp"
#include "model/noise_equivalent.hpp"
#include "model/shape.hpp"

#include <algorithm>

namespace bbpflow::detail {
namespace {

constexpr double least_tolerance = 0.01;
/// What noise and finite steps may do to the risk where the flow is still checked.
constexpr double flow_range = 0.05;

/// One prediction: a column of observations for each step that it reached.
struct Path {
  Matrix values;
  std::vector<std::vector<Indicator>> indicators;
  std::vector<double> times; ///< of the mean field, like the next
  std::vector<double> shortfalls;
  std::string failure;
};

class CurveCheck {
public:
  explicit CurveCheck(const Trial& trial)
      : trial_(trial), training_(trial.options.simulation), first_(trial.first()),
        eps_(std::get<PowerFilter>(training_.filter).eps.value()),
        reports_(std::ssize(trial.steps)) {}

  void follow_mean_field() {
    maps_ = for_each_start([&](const FrameState& start) {
      return mean_field(start, trial_.steps, {trial_.theory_policy, eps_, training_.batch});
    });
  }

  [[nodiscard]] std::vector<CheckRow> mean_field_rows() const {
    return risk_rows(Link::mean_field, maps_, [&](Index i) { return mean_field_tolerance(i); });
  }

  [[nodiscard]] std::vector<CheckRow> weight_rows() const;
  [[nodiscard]] std::vector<CheckRow> flow_rows() const;
  [[nodiscard]] std::vector<CheckRow> volterra_rows() const;

private:
  template <class Predict>
  [[nodiscard]] std::vector<Path> for_each_start(const Predict& predict) const {
    const Index count = trial_.start.is_random() ? training_.replicas : 1;
    const double bytes = 4 * state_bytes(first_.dim(), first_.width(), first_.modes());
    std::vector<Path> paths(count);
    for_each_job(
        count, Threads{plan_threads(training_.threads, count, bytes).concurrent_replicas},
        [&](Index number) { paths[number] = predict(trial_.start.state(training_.seed, number)); });
    return paths;
  }

  [[nodiscard]] Path mean_field(const FrameState& start, const std::vector<Index>& steps,
                                const MeanFieldOptions& options) const {
    Path path{Matrix(trial_.simulated[0].rows(), reports_)};
    const auto record = [&](Index, double time, const FrameState& state) {
      path.values.col(std::ssize(path.times)) = observe(state, trial_.wants(Link::weight));
      path.times.push_back(time);
    };
    const auto result = solve_mean_field(start, steps, options, {record});
    for (const MeanFieldPoint& point : result.partial().points) {
      path.indicators.push_back(point.validity.indicators());
      path.shortfalls.push_back(point.validity.shortfall);
    }
    path.failure = result.status().message;
    return path;
  }

  /// The e-folds by which the predicted risk has moved, over which a bias in its rate adds up.
  [[nodiscard]] double descent(const std::vector<Path>& paths, Index report) const {
    return (paths[0].values.row(0).head(report + 1) / first_.risk()).array().log().abs().maxCoeff();
  }

  /// The relative error allowed in that rate, for a filter at finite d and B.
  [[nodiscard]] double rate_allowance() const {
    const auto width = static_cast<double>(first_.width());
    return 0.02 + (trial_.whitening() / 4 *
                   ((width / static_cast<double>(first_.dim())) +
                    std::min(1.0, width / static_cast<double>(training_.batch))));
  }

  [[nodiscard]] double mean_field_tolerance(Index report) const {
    return least_tolerance + (descent(maps_, report) * rate_allowance()) +
           maps_[0].shortfalls[report];
  }

  /// Why the paths say nothing at this report. Indicators count at their median over the starts.
  [[nodiscard]] std::string objection(const std::vector<Path>& paths, Index report) const {
    for (const Path& path : paths) {
      if (report >= std::ssize(path.indicators)) {
        return path.failure;
      }
    }
    if (paths[0].values(0, report) <= rounding_risk()) {
      return "the risk has fallen to the simulation's rounding";
    }
    std::vector<Indicator> typical = paths[0].indicators[report];
    for (std::size_t i = 0; i < typical.size(); ++i) {
      std::vector<double> values;
      std::ranges::transform(paths, std::back_inserter(values),
                             [&](const Path& path) { return path.indicators[report][i].value; });
      typical[i].value = median(values).value;
    }
    return caveat(typical);
  }

  [[nodiscard]] double rounding_risk() const {
    return (training_.precision == Precision::float32 ? 1e-9 : 1e-24) *
           first_.teacher().strengths().squaredNorm();
  }

  /// `absolute` is for a quantity between 0 and 1.
  [[nodiscard]] CheckRow paired(const CheckRow& row, const std::vector<Path>& paths,
                                Index observable, Index report, double tolerance,
                                bool absolute = false) const {
    RunningMean simulated;
    RunningMean differences;
    for (std::size_t i = 0; i < trial_.simulated.size(); ++i) {
      const double value = trial_.simulated[i](observable, report);
      simulated.add(value);
      differences.add(value - paths[i % paths.size()].values(observable, report));
    }
    const Estimate difference = differences.estimate();
    RunningMean predicted;
    for (const Path& path : paths) {
      predicted.add(path.values(observable, report));
    }
    const double prediction = predicted.estimate().value;
    return judged(row, {prediction,
                        {simulated.estimate().value, difference.standard_error},
                        simulated.count(),
                        absolute ? 1 : prediction,
                        tolerance});
  }

  template <class Tolerance>
  [[nodiscard]] std::vector<CheckRow> risk_rows(Link link, const std::vector<Path>& paths,
                                                const Tolerance& tolerance) const {
    std::vector<CheckRow> rows;
    for (Index i = 0; i < reports_; ++i) {
      const CheckRow row{link, "risk", trial_.steps[i]};
      const std::string why = objection(paths, i);
      rows.push_back(why.empty() ? paired(row, paths, 0, i, tolerance(i)) : left_out(row, why));
    }
    return rows;
  }

  const Trial& trial_;
  const SimulationOptions& training_;
  FrameState first_;
  double eps_;
  Index reports_;
  std::vector<Path> maps_;
};

// At the last step at which the mean field holds.
std::vector<CheckRow> CurveCheck::weight_rows() const {
  Index report = reports_ - 1;
  while (report > 0 &&
         (!objection(maps_, report).empty() || mean_field_tolerance(report) > largest_tolerance)) {
    --report;
  }
  const CheckRow all{Link::weight, "outliers", trial_.steps[report]};
  if (const std::string why = objection(maps_, report); !why.empty()) {
    return {left_out(all, why)};
  }
  if (!(mean_field_tolerance(report) <= largest_tolerance)) {
    return {left_out(all, "the mean field holds at none of the steps")};
  }
  std::vector<CheckRow> rows;
  for (Index j = 0; j < std::min(checked_eigenvalues, first_.modes()); ++j) {
    const auto detached = [&](const Path& path) {
      return path.values(1 + (2 * checked_eigenvalues) + j, report) > 0;
    };
    if (std::ranges::all_of(maps_, detached)) {
      const double tolerance = 0.01 + rate_allowance();
      rows.push_back(paired({all.link, fmt::format("root {}", j + 1), all.step}, maps_, 1 + j,
                            report, tolerance));
      rows.push_back(paired({all.link, fmt::format("residue {}", j + 1), all.step}, maps_,
                            1 + checked_eigenvalues + j, report, tolerance, true));
    }
  }
  return rows.empty() ? std::vector{left_out(all, "no root has left the bulk from every start")}
                      : rows;
}

// How far training is from the flow is told by the map alone: by what it changes on losing its
// noise and three quarters of its step size.
std::vector<CheckRow> CurveCheck::flow_rows() const {
  std::vector<Index> finer = trial_.steps;
  for (Index& step : finer) {
    step = std::min(4 * step, most_steps);
  }
  const Path calm =
      mean_field(first_, finer, {with_eta_times(trial_.theory_policy, 0.25), eps_, most_batch});
  std::vector<std::vector<Indicator>> indicators;
  double effect = 0;
  while (effect <= flow_range &&
         indicators.size() < std::min(calm.times.size(), maps_[0].times.size())) {
    const Index i = std::ssize(indicators);
    effect = std::max(effect, std::abs((maps_[0].values(0, i) / calm.values(0, i)) - 1));
    indicators.push_back({{"noise", "the relative effect of noise and finite steps on the risk",
                           effect, flow_range}});
  }
  const std::string beyond = indicators.empty() || effect <= flow_range ? "the mean field diverges"
                                                                        : caveat(indicators.back());
  indicators.resize(indicators.size() - (effect > flow_range ? 1 : 0));

  const auto flows = for_each_start([&](const FrameState& start) {
    Path path{.values = Matrix(1, reports_), .failure = beyond};
    if (!indicators.empty()) {
      const std::vector times(maps_[0].times.begin(),
                              maps_[0].times.begin() + std::ssize(indicators));
      const auto result = solve_flow(start, times, {trial_.theory_policy, training_.filter, 1e-6});
      for (const FlowPoint& point : result.partial().points) {
        path.values(0, std::ssize(path.indicators)) = point.risk;
        path.indicators.emplace_back();
      }
      path.failure = result.ok() ? beyond : result.status().message;
    }
    return path;
  });
  return risk_rows(Link::flow, flows, [&](Index i) {
    return least_tolerance + (1.5 * indicators[i][0].value) + (0.02 * descent(flows, i));
  });
}

std::vector<CheckRow> CurveCheck::volterra_rows() const {
  const CheckRow all{Link::volterra, "risk"};
  if (trial_.start.is_random() || first_.width() != first_.modes()) {
    return {left_out(all, "it needs P = k and a start near the teacher")};
  }
  try {
    const auto result =
        solve_volterra({first_, training_.batch, eps_}, {trial_.steps.begin(), trial_.steps.end()},
                       {trial_.theory_policy});
    const std::vector<VolterraPoint>& points = result.partial().points;
    std::vector<Path> paths{{.values = Matrix(1, reports_), .failure = result.status().message}};
    for (const VolterraPoint& point : points) {
      paths[0].values(0, std::ssize(paths[0].indicators)) = point.risk;
      paths[0].indicators.push_back(point.validity->indicators());
    }
    return risk_rows(Link::volterra, paths, [&](Index i) {
      const VolterraValidity& validity = *points[i].validity;
      return least_tolerance + validity.bias + validity.excess +
             (descent(paths, i) * rate_allowance());
    });
  } catch (const InvalidInput& error) { // no mode scales, or a callback
    return {left_out(all, error.what())};
  }
}

} // namespace

std::vector<CheckRow> check_curves(const Trial& trial) {
  const FrameState first = trial.first();
  std::string why = trial.why_no_theory;
  if (why.empty() && !std::holds_alternative<PowerFilter>(trial.options.simulation.filter)) {
    why = "the mean field, which also says where the flow holds, is that of the power filter";
  }
  if (why.empty() && first.width() + first.modes() > first.dim()) {
    why = "the mean field, which also says where the flow holds, needs d >= P + k";
  }
  if (!why.empty()) {
    return {left_out({Link::flow, "risk"}, why), left_out({Link::mean_field, "risk"}, why),
            left_out({Link::volterra, "risk"}, why), left_out({Link::weight, "outliers"}, why)};
  }

  CurveCheck check(trial);
  if (trial.wants(Link::flow) || trial.wants(Link::mean_field) || trial.wants(Link::weight)) {
    check.follow_mean_field();
  }
  std::vector<CheckRow> rows;
  for (const auto& [link, method] : {std::pair(Link::flow, &CurveCheck::flow_rows),
                                     std::pair(Link::mean_field, &CurveCheck::mean_field_rows),
                                     std::pair(Link::volterra, &CurveCheck::volterra_rows),
                                     std::pair(Link::weight, &CurveCheck::weight_rows)}) {
    if (trial.wants(link)) {
      std::ranges::move((check.*method)(), std::back_inserter(rows));
    }
  }
  return rows;
}

} // namespace bbpflow::detail
