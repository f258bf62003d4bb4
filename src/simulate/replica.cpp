#include "bbpflow/simulate/replica.hpp"

#include "core/require.hpp"
#include "simulate/crew.hpp"
#include "simulate/trainer.hpp"

namespace bbpflow {

Replica::Replica(const FrameState& start, const SimulationOptions& options, Index number)
    : Replica(detail::replica_on(
          detail::Crew(options, 1, detail::validate(start, options)).lone_backend(), start, options,
          number)) {}

Replica::Replica(std::unique_ptr<detail::Trainer> trainer, const SimulationOptions& options,
                 Index number)
    : policy_(options.policy), number_(number), first_batch_(options.first_batch),
      trainer_(std::move(trainer)) {}

Replica::Replica(Replica&& other) noexcept = default;
Replica& Replica::operator=(Replica&& other) noexcept = default;
Replica::~Replica() = default;

bool Replica::step() {
  if (!status_.ok()) {
    return false;
  }
  const Index batch_number = first_batch_ + steps_;
  detail::require_between("steps", batch_number + 1, 0, detail::most_steps);
  const Control control = policy_.at_step(time(), [this] { return state(); });
  ++steps_;
  time_ += control.eta;
  if (!trainer_->step(batch_number, control)) {
    status_ = {Status::Code::diverged,
               fmt::format("replica {} diverged at step {} (t = {:.6g}); reduce eta from {}",
                           number_ + 1, steps_, time(), control.eta)};
  }
  return status_.ok();
}

FrameState Replica::state() const {
  return Result(trainer_.get(), status_).value()->state();
}

Student Replica::student() const {
  return Result(trainer_.get(), status_).value()->student();
}

detail::Snapshot Replica::snapshot() const {
  detail::Snapshot snapshot{.steps = steps_, .time = time_};
  trainer_->save(snapshot);
  return snapshot;
}

bool Replica::restore(const detail::Snapshot& snapshot) {
  const bool fits = trainer_->restore(snapshot);
  if (fits) {
    steps_ = snapshot.steps;
    time_ = snapshot.time;
  }
  return fits;
}

} // namespace bbpflow
