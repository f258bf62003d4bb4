#include "experiments/path_scan.hpp"

#include "bbpflow/spectra/weight.hpp"

namespace bbpflow::detail {
namespace {

/// The k visibility margins, then the k margins r_i - 1/2 of capture.
Vector margins_of(const FrameState& state) {
  const Spectrum spectrum = weight_spectrum(state);
  Vector margins(2 * state.modes());
  margins << spectrum.margins, spectrum.teacher_mass.rowwise().sum().array() - 0.5;
  return margins;
}

} // namespace

PathExits exits_of(const CrossingTracker& tracker, const ScanPlan& plan) {
  std::vector<std::vector<Crossing>> crossings = tracker.crossings();
  for (auto& list : crossings) { // a simulation's last step may overshoot
    std::erase_if(list, [&](const Crossing& crossing) { return crossing.time > plan.end; });
  }
  const Index modes = std::ssize(crossings) / 2;
  PathExits exits{.exit_times = Vector(modes), .capture_times = Vector(modes)};
  for (Index mode = 0; mode < modes; ++mode) {
    exits.exit_times[mode] = exit_time(crossings[mode], plan.end, plan.rule);
    exits.capture_times[mode] = exit_time(crossings[modes + mode], plan.end, ExitRule::first);
  }
  crossings.resize(modes);
  exits.crossings = std::move(crossings);
  return exits;
}

PathScan scan(Flow flow, const ScanPlan& plan, SharedProgress& progress) {
  const auto margins_at = [&](double time) { return margins_of(flow.state_at(time)); };
  PathScan result;
  CrossingTracker tracker;
  auto wanted = plan.spectrum_times.begin();
  double before = 0;
  do {
    const double now = flow.time();
    const int looks = now > 0 ? static_cast<int>(std::ceil(32 * (now - before) / now)) : 1;
    for (int look = 1; look <= looks; ++look) {
      const double time = std::lerp(before, now, static_cast<double>(look) / looks);
      tracker.observe(time, margins_at(time), margins_at);
    }
    for (; wanted != plan.spectrum_times.end() && *wanted <= now; ++wanted) {
      result.spectra.push_back({*wanted, weight_spectrum(flow.state_at(*wanted))});
    }
    progress.add(now - std::exchange(before, now));
  } while (flow.time() < plan.end && flow.advance(plan.end));
  result.exits = exits_of(tracker, plan);
  result.status = flow.status();
  return result;
}

void watch(const Replica& replica, double end, CrossingTracker& tracker) {
  if (has_reached(replica.time(), std::min(1.01 * tracker.time(), end))) {
    tracker.observe(replica.time(), margins_of(replica.state()));
  }
}

PathScan scan(Replica replica, const ScanPlan& plan, SharedProgress& progress) {
  PathScan result;
  CrossingTracker tracker;
  auto wanted = plan.spectrum_times.begin();
  const auto spectrum_is_due = [&] {
    return wanted != plan.spectrum_times.end() && has_reached(replica.time(), *wanted);
  };
  double before = 0;
  do {
    const double now = replica.time();
    watch(replica, plan.end, tracker);
    progress.add(now - std::exchange(before, now));
    if (spectrum_is_due()) {
      result.spectra.push_back({now, weight_spectrum(replica.state())});
    }
    while (spectrum_is_due()) {
      ++wanted;
    }
  } while (!has_reached(replica.time(), plan.end) && replica.step());
  result.exits = exits_of(tracker, plan);
  result.status = replica.status();
  result.steps = replica.steps();
  return result;
}

} // namespace bbpflow::detail
