#include "bbpflow/spectra/exit_times.hpp"

#include "core/require.hpp"

#include <boost/math/tools/toms748_solve.hpp>

namespace bbpflow {

namespace {

/// The time of the crossing that comes `later` crossings after the start of the chosen stretch.
double stretch_time(const std::vector<Crossing>& crossings, double end, ExitRule rule,
                    std::size_t later) {
  std::size_t chosen = crossings.size();
  double longest = -1;
  for (std::size_t i = 0; i < crossings.size(); ++i) {
    const double length =
        (i + 1 < crossings.size() ? crossings[i + 1].time : end) - crossings[i].time;
    if (crossings[i].outward && length > longest) {
      chosen = i;
      longest = rule == ExitRule::first ? HUGE_VAL : length;
    }
  }
  return chosen + later < crossings.size() ? crossings[chosen + later].time : HUGE_VAL;
}

} // namespace

double exit_time(const std::vector<Crossing>& crossings, double end, ExitRule rule) {
  return stretch_time(crossings, end, rule, 0);
}

double entry_time(const std::vector<Crossing>& crossings, double end, ExitRule rule) {
  return crossings.empty() ? 0 : stretch_time(crossings, end, rule, 1);
}

void CrossingTracker::observe(double time, const Vector& margins, const MarginsAt& margins_at,
                              int bits) {
  const bool first = crossings_.empty();
  detail::require_finite("margins", margins);
  detail::require(first || (time >= time_ && margins.size() == margins_.size()), "margins",
                  "must come in order of time, for the same modes");
  crossings_.resize(margins.size());
  for (Index mode = 0; mode < margins.size(); ++mode) {
    const bool visible = margins[mode] > 0;
    if (visible != (!first && margins_[mode] > 0)) {
      crossings_[mode].push_back(
          {.time = first ? time : locate(mode, time, margins[mode], margins_at, bits),
           .outward = visible});
    }
  }
  time_ = time;
  margins_ = margins;
}

double CrossingTracker::locate(Index mode, double time, double margin, const MarginsAt& margins_at,
                               int bits) const {
  const double before = margins_[mode];
  if (!margins_at || time == time_) {
    return std::lerp(time_, time, before / (before - margin));
  }
  std::uintmax_t evaluations = 100;
  const auto bracket = boost::math::tools::toms748_solve(
      [&](double t) { return margins_at(t)[mode]; }, time_, time, before, margin,
      boost::math::tools::eps_tolerance<double>(bits), evaluations);
  return (bracket.first + bracket.second) / 2;
}

} // namespace bbpflow
