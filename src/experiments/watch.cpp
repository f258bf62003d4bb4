#include "experiments/watch.hpp"

#include "bbpflow/spectra/weight.hpp"
#include "experiments/sampling.hpp"

#include <fmt/core.h>

#include <bit>

namespace bbpflow::detail {
namespace {

using Extent = TheoryOptions::Extent;

/// Whether a teacher row, the bulk or the risk has changed by this share.
bool has_moved(const Student& before, const Student& now, double share) {
  const Index modes = now.state.modes();
  const Matrix change = now.weights - before.weights;
  const Index rest = change.rows() - modes;
  return (change.topRows(modes).rowwise().norm().array() >
          share * now.weights.topRows(modes).rowwise().norm().array())
             .any() ||
         change.bottomRows(rest).norm() > share * now.weights.bottomRows(rest).norm() ||
         std::abs(now.state.risk() - before.state.risk()) > share * now.state.risk();
}

} // namespace

Status SpectrumFailure::status(double time) const {
  return {Status::Code::stalled, fmt::format("near t = {:.6g}, {}", time, what())};
}

Probe first_probe(const ExitOptions& options, Index replica) {
  const SimulationOptions& training = options.simulation;
  const bool reused = options.probe == ProbeRule::reused;
  return {.samples = options.samples,
          .seed = training.seed,
          .replica = replica,
          .training_set = reused,
          .engine = training.dataset_size && !reused ? Engine::automatic : training.engine,
          .precision = training.precision,
          .device = training.device,
          .threads = training.threads};
}

Watch::Watch(const ExitOptions& options, double end, Index replica, const AnyBackend* backend)
    : options_(options), end_(end), replica_(replica), backend_(backend) {}

// The weights are looked at after every step of the integrator, and at least every 3 % of the time
// so far. Crossings are then bracketed on the dense output.
void Watch::follow(const Flow& flow, double since) {
  const auto margins_at = [&](double time) { return margins(flow.state_at(time)); };
  const double now = flow.time();
  const int looks = now > 0 ? static_cast<int>(std::ceil(32 * (now - since) / now)) : 1;
  for (int look = 1; look <= looks; ++look) {
    const double time = std::lerp(since, now, static_cast<double>(look) / looks);
    if (options_.matrix == MatrixKind::weight) {
      memory_.tracker.observe(time, margins_at(time), margins_at);
    } else if (is_due(time)) {
      consider(time, flow.state_at(time));
    }
  }
}

void Watch::follow(const Replica& replica) {
  if (!is_due(replica.time())) {
    return;
  }
  if (options_.matrix == MatrixKind::weight) {
    memory_.tracker.observe(replica.time(), margins(replica.state()));
  } else {
    consider(replica.time(), student_of(replica));
  }
}

bool Watch::is_due(double time) const {
  const double growth = options_.matrix == MatrixKind::weight ? 1.01 : 1.08;
  return has_reached(time, std::min(growth * memory_.tracker.time(), end_));
}

Student Watch::student_of(const Replica& replica) const {
  return options_.probe == ProbeRule::reused && options_.matrix != MatrixKind::weight
             ? replica.student()
             : Student(replica.state());
}

// The other matrices cost more, so a look also waits for the state to move. Crossings are bracketed
// on the straight line between two looks' weights, unless each has a probe of its own.
void Watch::consider(double time, const Student& student) {
  const auto at = [&](const Matrix& weights) {
    return Student(student.state.teacher(), student.state.dim(), weights);
  };
  const double before = memory_.tracker.time();
  const double share = time < 1.5 * before ? 0.05 : 0.005; // no path is straight for long
  if (memory_.looks > 0 && !has_reached(time, end_) &&
      !has_moved(at(memory_.weights), student, share)) {
    return;
  }
  CrossingTracker::MarginsAt margins_at;
  if (backend_ == nullptr || options_.probe != ProbeRule::fresh) {
    margins_at = [&](double t) {
      return margins(at(memory_.weights +
                        (t - before) / (time - before) * (student.weights - memory_.weights)));
    };
  }
  Spectrum there;
  memory_.tracker.observe(time, margins(student, &there), margins_at, 8);
  memory_.weights = student.weights;
  memory_.landmarks = there.edges;
  memory_.landmarks.push_back(there.threshold);
  ++memory_.looks;
}

Spectrum Watch::theory(const FrameState& state, Extent extent) const {
  Spectrum nearby;
  if (!memory_.landmarks.empty()) {
    nearby.edges.assign(memory_.landmarks.begin(), memory_.landmarks.end() - 1);
    nearby.threshold = memory_.landmarks.back();
  }
  auto result = predict_spectrum(
      options_.matrix, state, {.samples = options_.samples, .extent = extent, .nearby = &nearby});
  if (!result.ok()) {
    throw SpectrumFailure(result.status().message);
  }
  return std::move(result).value();
}

Probe Watch::probe(Index draw) const {
  Probe probe = first_probe(options_, replica_);
  probe.draw = options_.probe == ProbeRule::fresh ? draw : 0;
  return probe;
}

Spectrum Watch::sample(const Student& student, const Probe& probe, const Spectrum& predicted,
                       bool both_sides) const {
  try {
    return sample_on(*backend_, student, probe, predicted, both_sides);
  } catch (const ComputationFailed& failure) {
    throw SpectrumFailure(failure.what());
  }
}

Vector Watch::margins(const Student& student, Spectrum* theory_there) const {
  const FrameState& state = student.state;
  Vector both(2 * state.modes());
  if (options_.matrix == MatrixKind::weight) {
    const Spectrum spectrum = weight_spectrum(state);
    both << spectrum.margins, spectrum.teacher_mass.rowwise().sum().array() - 0.5;
    return both;
  }
  const Spectrum predicted = theory(state, backend_ != nullptr ? Extent::edges : Extent::margins);
  both << (backend_ != nullptr ? sample(student, probe(2 * memory_.looks), predicted, false)
                               : predicted)
              .margins,
      state.overlaps().array() - 0.5;
  if (theory_there != nullptr) {
    *theory_there = predicted;
  }
  return both;
}

TimedSpectrum Watch::report(double time, const Student& student) const {
  if (backend_ == nullptr || options_.matrix == MatrixKind::weight) {
    return {time, theory(student.state, Extent::outer)};
  }
  const Spectrum predicted = theory(student.state, Extent::edges);
  // Looks have the even draws. This odd one goes with the time, whatever else is reported.
  const Index draw = std::bit_cast<std::uint32_t>(static_cast<float>(time)) | 1U;
  TimedSpectrum result{time, sample(student, probe(draw), predicted, true)};
  if (options_.probe == ProbeRule::reused) {
    Probe fresh = probe(0);
    fresh.training_set = false;
    fresh.draw = draw;
    const Spectrum one = sample(student.state, fresh, predicted, true);
    ++fresh.draw;
    result.reuse = {branch_distance(one, result.spectrum),
                    branch_distance(one, sample(student.state, fresh, predicted, true))};
  }
  return result;
}

PathExits Watch::exits() const {
  std::vector<std::vector<Crossing>> crossings = memory_.tracker.crossings();
  for (auto& list : crossings) { // a simulation's last step may overshoot
    std::erase_if(list, [&](const Crossing& crossing) { return crossing.time > end_; });
  }
  const Index modes = std::ssize(crossings) / 2;
  const auto event_time = options_.matrix == MatrixKind::hessian ? entry_time : exit_time;
  PathExits exits{.exit_times = Vector(modes), .capture_times = Vector(modes)};
  for (Index mode = 0; mode < modes; ++mode) {
    exits.exit_times[mode] = event_time(crossings[mode], end_, options_.rule);
    exits.capture_times[mode] = exit_time(crossings[modes + mode], end_, ExitRule::first);
  }
  crossings.resize(modes);
  exits.crossings = std::move(crossings);
  return exits;
}

} // namespace bbpflow::detail
