#pragma once

#include "bbpflow/model/policy.hpp"

namespace bbpflow::detail {

/// Steps against flow time, with dt = eta(t) d(steps), for a constant or a schedule.
class StepClock {
public:
  explicit StepClock(const Policy& policy);

  [[nodiscard]] double steps(double time) const;
  [[nodiscard]] double time(double steps) const;

private:
  /// From here on, eta is linear in t.
  struct Piece {
    double time;
    double steps;
    double eta;
    double slope;

    [[nodiscard]] double steps_at(double later) const;
  };

  std::vector<Piece> pieces_;
};

} // namespace bbpflow::detail
