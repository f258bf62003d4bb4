#pragma once

#include "bbpflow/core/matrix.hpp"

#include <functional>
#include <utility>
#include <vector>

namespace bbpflow {

/// Which visible stretch starts at the exit time. A mode can flicker in and out before it leaves.
enum class ExitRule { longest, first };

struct Crossing {
  double time = 0;
  bool outward = true; ///< from the bulk to visibility
};

/// The start of the chosen stretch with a positive margin, or infinity if there is none. A stretch
/// still open is measured up to `end`.
[[nodiscard]] double exit_time(const std::vector<Crossing>& crossings, double end,
                               ExitRule rule = ExitRule::longest);

/// The end of that stretch, which is zero if there is none and infinity if it is still open.
[[nodiscard]] double entry_time(const std::vector<Crossing>& crossings, double end,
                                ExitRule rule = ExitRule::longest);

/// Finds where margins change sign along a path. One that starts positive crosses at the start.
class CrossingTracker {
public:
  using MarginsAt = std::function<Vector(double time)>;

  CrossingTracker() = default;
  /// Goes on from what another tracker's three accessors gave.
  CrossingTracker(double time, Vector margins, std::vector<std::vector<Crossing>> crossings)
      : time_(time), margins_(std::move(margins)), crossings_(std::move(crossings)) {}

  /// Takes the margins at the next time. A change of sign is bracketed to `bits` if `margins_at`
  /// covers the time since the last call, since margins jump where labels swap; otherwise by
  /// linear interpolation.
  void observe(double time, const Vector& margins, const MarginsAt& margins_at = {}, int bits = 24);

  /// Of the last observation.
  [[nodiscard]] double time() const { return time_; }
  [[nodiscard]] const Vector& margins() const { return margins_; }
  /// For each mode, in order of time.
  [[nodiscard]] const std::vector<std::vector<Crossing>>& crossings() const { return crossings_; }

private:
  [[nodiscard]] double locate(Index mode, double time, double margin, const MarginsAt& margins_at,
                              int bits) const;

  double time_ = 0;
  Vector margins_;
  std::vector<std::vector<Crossing>> crossings_;
};

} // namespace bbpflow
