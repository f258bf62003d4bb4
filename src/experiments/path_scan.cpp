#include "experiments/path_scan.hpp"

namespace bbpflow::detail {

PathScan scan(Flow flow, Watch watch, std::span<const double> reports, SharedProgress& progress) {
  PathScan result;
  double before = 0;
  try {
    do {
      watch.follow(flow, before);
      for (; !reports.empty() && reports.front() <= flow.time(); reports = reports.subspan(1)) {
        result.spectra.push_back(watch.report(reports.front(), flow.state_at(reports.front())));
      }
      progress.add(flow.time() - std::exchange(before, flow.time()));
    } while (flow.time() < watch.end() && flow.advance(watch.end()));
    result.status = flow.status();
  } catch (const SpectrumFailure& failure) {
    result.status = failure.status(flow.time());
  }
  result.exits = watch.exits();
  return result;
}

PathScan scan(Replica replica, Watch watch, std::span<const double> reports,
              SharedProgress& progress) {
  PathScan result;
  const auto is_reached = [&](double time) { return has_reached(replica.time(), time); };
  double before = 0;
  try {
    do {
      watch.follow(replica);
      if (const auto due = std::ranges::partition_point(reports, is_reached) - reports.begin();
          due > 0) {
        result.spectra.push_back(watch.report(replica.time(), watch.student_of(replica)));
        reports = reports.subspan(due);
      }
      progress.add(replica.time() - std::exchange(before, replica.time()));
    } while (!is_reached(watch.end()) && replica.step());
    result.status = replica.status();
  } catch (const SpectrumFailure& failure) {
    result.status = failure.status(replica.time());
  }
  result.exits = watch.exits();
  result.steps = replica.steps();
  return result;
}

} // namespace bbpflow::detail
