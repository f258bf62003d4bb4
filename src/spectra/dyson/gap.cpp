#include "spectra/dyson/gap.hpp"

#include "bbpflow/core/error.hpp"
#include "core/bracket.hpp"

#include <numeric>

namespace bbpflow::detail {
namespace {

[[noreturn]] void lose_track() {
  throw ComputationFailed("the real solution of the Dyson equation could not be followed");
}

} // namespace

Gap Gap::outside(const DysonEquation& equation, int side, double centre, double z) {
  for (int attempt = 0; attempt < 200; ++attempt, z = centre + (1.5 * (z - centre))) {
    const auto point = solve_at_value(equation, equation.guess(z).real(), z);
    if (point && point->is_stable() &&
        point->sheet == Sheet{.bands_above = side > 0 ? 0 : point->g.rows()}) {
      Gap gap(equation, *point, side);
      gap.walk_to_edge(side, {});
      return gap;
    }
  }
  lose_track();
}

Gap Gap::around(const DysonEquation& equation, const DysonPoint& point,
                std::optional<double> floor) {
  Gap gap(equation, point, 0);
  gap.walk_to_edge(-1, {});
  gap.walk_to_edge(1, floor);
  return gap;
}

std::optional<DysonPoint> Gap::step(const DysonPoint& from, double t) const {
  const double change = t - from.t;
  // Outside the bulk z goes as 1/t.
  const double z = from.z + (from.dz * change * (side_ != 0 ? from.t / t : 1));
  return solve_at_parameter(*equation_, from.g + change * from.dg, z, t, from.sheet);
}

/// From the cubic through both points and their tangents.
std::optional<DysonPoint> Gap::between(const DysonPoint& a, const DysonPoint& b, double t) const {
  const double length = b.t - a.t;
  const double x = (t - a.t) / length;
  const double of_b = x * x * (3 - (2 * x));
  const double of_da = length * x * (1 - x) * (1 - x);
  const double of_db = length * x * x * (x - 1);
  auto point =
      solve_at_parameter(*equation_, a.g + of_b * (b.g - a.g) + of_da * a.dg + of_db * b.dg,
                         a.z + (of_b * (b.z - a.z)) + (of_da * a.dz) + (of_db * b.dz), t, a.sheet);
  return point ? point : step(x < 0.5 ? a : b, t);
}

std::optional<DysonPoint> Gap::edge_between(const DysonPoint& stable,
                                            const DysonPoint& unstable) const {
  std::map<double, DysonPoint> known{{stable.t, stable}, {unstable.t, unstable}};
  const auto rise = [&](double t) {
    if (const auto after = known.lower_bound(t); after->first != t) {
      const auto point = between(std::prev(after)->second, after->second, t);
      if (!point || (point->dz < 0 && !point->has_positive_tangent)) {
        lose_track();
      }
      known.emplace(t, *point);
    }
    // Bounded, since a pole may be near.
    const double dz = known.at(t).dz / -stable.dz;
    return std::abs(dz) < 10 * equation_->accuracy() ? 0 : dz / (2 + dz);
  };
  try {
    DysonPoint edge =
        known.at(bracket_root(rise, stable.t, unstable.t, equation_->accuracy(), stable.t_scale));
    const bool is_smooth = std::abs(edge.dz) * edge.t_scale < 1e-3 * equation_->size_of(edge.z);
    edge.dz = 0;
    return is_smooth && edge.has_positive_tangent ? std::optional(edge) : std::nullopt;
  } catch (const ComputationFailed&) {
    return std::nullopt; // the unstable point lay on another branch
  }
}

/// Direction +1 is towards larger t and smaller z.
void Gap::walk_to_edge(int direction, std::optional<double> floor) {
  double length = 0.3 * low().t_scale;
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const DysonPoint& last = direction > 0 ? low() : high();
    const double resolution = 1e-9 * equation_->size_of(last.z);
    // At a hard edge, or an atom, t runs off while z stands still.
    if (-last.dz * last.t_scale < resolution || (floor && last.z < *floor)) {
      return;
    }
    length = floor ? std::min(length, 0.5 * last.z / -last.dz) : length;
    const auto next = step(last, last.t + (direction * length));
    if (next && next->is_stable() && direction * (last.z - next->z) > -resolution) {
      const double to_edge = length * next->dz / (last.dz - next->dz);
      length = to_edge > 0 ? std::clamp(3 * to_edge, length / 4, 2 * length) : 2 * length;
      points_.emplace(next->t, *next);
    } else if (const auto edge = next && next->dz >= 0 ? edge_between(last, *next) : std::nullopt) {
      points_.insert_or_assign(edge->t, *edge);
      return;
    } else if (length /= 3; length < 1e-4 * last.t_scale && -last.dz * length < 1e-3 * resolution) {
      return; // nearly equal bands, or a pole of negligible weight, turn critical together
    }
  }
  lose_track();
}

// Where bands nearly coincide, unstable branches pass close by an edge. So if a point cannot be
// had, it is approached from the side that is further from the edge.
const DysonPoint& Gap::at(double t) {
  double target = t;
  for (int attempt = 0; attempt < 200 && !points_.contains(t); ++attempt) {
    const auto after = points_.upper_bound(target);
    const DysonPoint& a = std::prev(after)->second;
    const DysonPoint& b = after->second;
    const DysonPoint& safer = a.dz < b.dz ? a : b;
    const double slack = 1e-9 * equation_->size_of(a.z);
    const auto fits = [&](const std::optional<DysonPoint>& point) {
      return point && point->is_stable() && point->z <= a.z + slack && point->z >= b.z - slack;
    };
    auto point = between(a, b, target);
    if (!fits(point)) {
      point = a.z - b.z < 10 * slack ? safer : step(safer, target);
    }
    if (fits(point) || a.z - b.z < 10 * slack) {
      points_.emplace(target, *point).first->second.t = target;
      target = t;
    } else {
      target = std::midpoint(target, safer.t);
    }
  }
  if (!points_.contains(t)) {
    lose_track();
  }
  return points_.at(t);
}

const DysonPoint& Gap::at_value(double z) {
  while (side_ > 0 ? z > high().z : side_ < 0 && z < low().z) {
    widen();
  }
  const auto below =
      std::ranges::find_if(points_, [&](const auto& entry) { return entry.second.z <= z; });
  if (below == points_.begin() || below == points_.end()) {
    return below == points_.begin() ? high() : low();
  }
  const auto excess = [&](double t) {
    const double difference = at(t).z - z;
    return std::abs(difference) < 1e-11 * equation_->size_of(z) ? 0 : difference;
  };
  return at(bracket_root(excess, std::prev(below)->first, below->first, 1e-14));
}

const DysonPoint& Gap::widen() {
  const DysonPoint& last = side_ > 0 ? high() : low();
  for (double shrink = 0.5; shrink > 1e-9 && std::abs(last.z) < 1e100; shrink /= 3) {
    if (const auto next = step(last, (1 - shrink) * last.t); next && next->is_stable()) {
      return points_.emplace(next->t, *next).first->second;
    }
  }
  lose_track();
}

} // namespace bbpflow::detail
