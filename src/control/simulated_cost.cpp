#include "control/cost_meter.hpp"
#include "core/replica_loop.hpp"
#include "simulate/crew.hpp"
#include "simulate/divergence_tally.hpp"
#include "simulate/trainer.hpp"

namespace bbpflow {

Estimate SimulatedCost::gain_over(const SimulatedCost& other) const {
  detail::require(other.replicas.size() == replicas.size(), "replicas",
                  "must be as many on both sides");
  RunningMean gain;
  for (std::size_t i = 0; i < replicas.size(); ++i) {
    gain.add(other.replicas[i] - replicas[i]);
  }
  return gain.estimate();
}

Result<SimulatedCost> simulate_cost(const ControlProblem& problem, SimulationOptions training,
                                    const std::function<void(double)>& progress) {
  detail::validate(problem);
  const auto as_frame = [](const VolterraProblem& volterra) {
    const VolterraModel& model = *volterra.model();
    return MeanFieldProblem{
        SeparatedState::near_teacher(model.teacher, model.dim, volterra.start()).frame(),
        model.batch};
  };
  const auto* volterra = std::get_if<VolterraProblem>(&problem.theory);
  const MeanFieldProblem given =
      volterra != nullptr ? as_frame(*volterra) : std::get<MeanFieldProblem>(problem.theory);
  training.batch = given.batch;
  training.filter = PowerFilter{given.eps};
  const detail::Footprint bytes = detail::validate(given.start, training);
  detail::require_steps({problem.steps}, training);

  detail::SharedProgress shown(progress, static_cast<double>(training.replicas) *
                                             static_cast<double>(problem.steps + 1));
  SimulatedCost result;
  RunningMean costs;
  RunningMean risks;
  detail::DivergenceTally divergences;
  detail::for_each_replica(
      training.replicas, detail::Crew(training, training.replicas, bytes),
      [&](Index number, const detail::AnyBackend& backend) {
        Replica replica = replica_on(backend, given.start, training, number);
        detail::CostMeter meter(problem, given.start.width());
        do {
          shown.add(1);
          if (meter.wants(replica.steps())) {
            meter.observe(replica.steps(), replica.state());
          }
        } while (replica.steps() < problem.steps && replica.step());
        return std::tuple(meter, replica.status(), replica.steps());
      },
      [&](const auto& outcome) {
        const auto& [meter, status, steps] = outcome;
        divergences.add(status, steps);
        costs.add(result.replicas.emplace_back(meter.cost()));
        risks.add(meter.risk());
      });
  result.cost = costs.estimate();
  result.risk = risks.estimate();
  return {divergences.status().ok() ? std::move(result) : SimulatedCost{}, divergences.status()};
}

} // namespace bbpflow
