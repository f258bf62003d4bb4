#include "volterra/step_clock.hpp"

#include <algorithm>

namespace bbpflow::detail {

StepClock::StepClock(const Policy& policy) : pieces_{{0, 0, policy.at(0, {}).eta, 0}} {
  if (!policy.schedule()) {
    return;
  }
  const std::vector<double>& times = policy.schedule()->times();
  const std::vector<double>& etas = policy.schedule()->etas();
  for (std::size_t row = 0; row < etas.size(); ++row) {
    const double span = row + 1 < etas.size() ? times[row + 1] - times[row] : 0;
    pieces_.push_back({times[row], pieces_.back().steps_at(times[row]), etas[row],
                       span > 0 ? (etas[row + 1] - etas[row]) / span : 0});
  }
}

double StepClock::Piece::steps_at(double later) const {
  const double plain = (later - time) / eta;
  const double growth = std::max(slope * plain, std::nextafter(-1.0, 0.0));
  return steps + (slope == 0 ? plain : std::log1p(growth) / slope);
}

double StepClock::steps(double time) const {
  return std::prev(std::ranges::upper_bound(pieces_, time, {}, &Piece::time))->steps_at(time);
}

double StepClock::time(double steps) const {
  const Piece& piece = *std::prev(std::ranges::upper_bound(pieces_, steps, {}, &Piece::steps));
  const double more = steps - piece.steps;
  return piece.time +
         (piece.eta * (piece.slope == 0 ? more : std::expm1(piece.slope * more) / piece.slope));
}

} // namespace bbpflow::detail
