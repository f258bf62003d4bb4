#include "bbpflow/simulate/simulation.hpp"

#include "core/replica_loop.hpp"
#include "model/shape.hpp"
#include "simulate/crew.hpp"
#include "simulate/divergence_tally.hpp"
#include "simulate/trainer.hpp"

namespace bbpflow {
namespace {

/// One replica's time, risk and overlaps, in a column for each requested step that it reached.
struct Record {
  Matrix columns;
  Status status;
  Index steps = 0;
};

Record train(Replica replica, Index number, Index modes, const std::vector<Index>& steps,
             const SimulationObservers& observers, detail::SharedProgress& progress) {
  Matrix columns(2 + modes, std::ssize(steps));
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
  detail::Footprint bytes = detail::validate(first, options);
  bytes.host += 2 * record_bytes;
  detail::require_steps(steps, options);
  detail::require_memory(bytes.host + (12 * record_bytes), "ask for fewer steps to be reported");

  detail::SharedProgress progress(observers.progress, static_cast<double>(options.replicas) *
                                                          static_cast<double>(steps.back()));
  std::vector<std::vector<RunningMean>> means(steps.size(), std::vector<RunningMean>(observables));
  detail::DivergenceTally divergences;
  detail::for_each_replica(
      options.replicas, detail::Crew(options, options.replicas, bytes),
      [&](Index number, const detail::AnyBackend& backend) {
        return train(replica_on(backend, start.state(options.seed, number), options, number),
                     number, first.modes(), steps, observers, progress);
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
