#include "bbpflow/simulate/simulation.hpp"

#include "core/replica_loop.hpp"
#include "model/shape.hpp"
#include "simulate/divergence_tally.hpp"
#include "simulate/layout.hpp"

namespace bbpflow {
namespace {

/// One replica's time, risk and overlaps, in a column for each requested step that it reached.
struct Record {
  Matrix columns;
  Status status;
  Index steps = 0;
};

Record train(const FrameState& start, Index number, const std::vector<Index>& steps,
             const SimulationOptions& options, const SimulationObservers& observers,
             detail::SharedProgress& progress) {
  Replica replica(start, options, number);
  Matrix columns(2 + start.modes(), std::ssize(steps));
  Index reached = 0;
  for (const Index step : steps) {
    while (replica.steps() < step && replica.step()) {
      progress.add(1);
    }
    if (!replica.status().ok()) {
      break;
    }
    const FrameState state = replica.state();
    columns.col(reached++) << replica.time(), state.risk(), state.overlaps();
    if (observers.state) {
      observers.state(number, step, replica.time(), state);
    }
  }
  return {columns.leftCols(reached), replica.status(), replica.steps()};
}

} // namespace

Result<LearningCurve> simulate(const Start& start, const std::vector<Index>& steps,
                               const SimulationOptions& options,
                               const SimulationObservers& observers) {
  const FrameState first = start.state(options.seed);
  const Index observables = 2 + first.modes();
  const double record_bytes = detail::matrix_bytes(observables, std::ssize(steps));
  const double bytes = detail::validate(first, options) + (2 * record_bytes);
  detail::require_increasing("steps", steps);
  detail::require_between("steps", steps.back(), 0, detail::most_steps - options.first_batch);
  detail::require_memory(bytes + (12 * record_bytes), "ask for fewer steps to be reported");

  const auto plan = detail::plan_threads(options.threads, options.replicas, bytes);
  SimulationOptions each = options;
  each.threads = plan.threads_per_replica;
  detail::SharedProgress progress(observers.progress, static_cast<double>(options.replicas) *
                                                          static_cast<double>(steps.back()));
  std::vector<std::vector<RunningMean>> means(steps.size(), std::vector<RunningMean>(observables));
  detail::DivergenceTally divergences;
  detail::for_each_replica(
      options.replicas, plan.concurrent_replicas,
      [&](Index number) {
        return train(start.state(options.seed, number), number, steps, each, observers, progress);
      },
      [&](const Record& record) {
        divergences.add(record.status, record.steps);
        means.resize(std::min(std::ssize(means), record.columns.cols()));
        for (Index point = 0; point < std::ssize(means); ++point) {
          for (Index i = 0; i < observables; ++i) {
            means[point][i].add(record.columns(i, point));
          }
        }
      });

  LearningCurve curve{.engine = resolve_engine(first, options)};
  for (std::size_t i = 0; i < means.size(); ++i) {
    CurvePoint& point = curve.points.emplace_back(CurvePoint{
        .step = steps[i], .time = means[i][0].estimate().value, .risk = means[i][1].estimate()});
    for (Index mode = 0; mode < first.modes(); ++mode) {
      point.overlaps.push_back(means[i][2 + mode].estimate());
    }
  }
  return {std::move(curve), divergences.status()};
}

} // namespace bbpflow
