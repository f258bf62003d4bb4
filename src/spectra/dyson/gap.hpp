#pragma once

#include "spectra/dyson/equation.hpp"

#include <map>

namespace bbpflow::detail {

/// The real solution over one gap of the bulk, or outside it. Its methods throw ComputationFailed.
class Gap {
public:
  /// Beyond the bulk on one side (+1 or -1), from `z`, or as much further from `centre` as needed.
  /// It has found its edge.
  static Gap outside(const DysonEquation& equation, int side, double centre, double z);
  /// Around a stable point. It finds both edges, but goes no lower than a positive `floor`.
  static Gap around(const DysonEquation& equation, const DysonPoint& point,
                    std::optional<double> floor);

  /// The ends of the stretch known so far, by z.
  [[nodiscard]] const DysonPoint& low() const { return points_.rbegin()->second; }
  [[nodiscard]] const DysonPoint& high() const { return points_.begin()->second; }

  /// Between those ends.
  const DysonPoint& at(double t);
  /// Also beyond them, outside the bulk.
  const DysonPoint& at_value(double z);
  /// Outside the bulk, goes about twice as far from it. Returns the new end.
  const DysonPoint& widen();

private:
  Gap(const DysonEquation& equation, const DysonPoint& point, int side)
      : equation_(&equation), side_(side), points_{{point.t, point}} {}

  [[nodiscard]] std::optional<DysonPoint> step(const DysonPoint& from, double t) const;
  [[nodiscard]] std::optional<DysonPoint> between(const DysonPoint& a, const DysonPoint& b,
                                                  double t) const;
  [[nodiscard]] std::optional<DysonPoint> edge_between(const DysonPoint& stable,
                                                       const DysonPoint& unstable) const;
  void walk_to_edge(int direction, std::optional<double> floor);

  const DysonEquation* equation_;
  int side_; ///< zero between two bands
  std::map<double, DysonPoint> points_;
};

} // namespace bbpflow::detail
