#include "spectra/dyson/support.hpp"

#include <numbers>
#include <numeric>

namespace bbpflow::detail {
namespace {

/// Looks at places on the real axis, each from the one before.
class Prober {
public:
  Prober(const DysonEquation& equation, double height) : equation_(equation), height_(height) {}

  /// The real solution if x is in a gap. Either way it notes how many bands lie above.
  std::optional<DysonPoint> look(double x) {
    auto point = solve_at_value(equation_, equation_.guess(x).real(), x); // enough in a wide gap
    if (!point || !point->is_stable()) {
      last_ = solve_complex(equation_, {x, 1e-8 * equation_.size_of(x)}, height_,
                            last_ ? &*last_ : nullptr);
      const bool nearly_real = last_->g.imag().norm() < 1e-3 * last_->g.norm();
      point = nearly_real ? solve_at_value(equation_, last_->g.real(), x) : std::nullopt;
    }
    const bool in_gap = point && point->is_stable();
    bands_above_ = in_gap ? static_cast<double>(point->sheet.bands_above) : last_->bands_above;
    // The density ends as a square or cube root, so it needs some room in which to fall to zero.
    const Vector weights = equation_.parameter_weights();
    clearance_ = in_gap ? 0
                        : -weights.dot(last_->g.diagonal().imag()) /
                              (4 * weights.dot(last_->dg.diagonal().cwiseAbs()));
    return in_gap ? point : std::nullopt;
  }

  [[nodiscard]] double bands_above() const { return bands_above_; }
  /// How far to either side there is no gap.
  [[nodiscard]] double clearance() const { return clearance_; }

private:
  const DysonEquation& equation_;
  double height_;
  std::optional<ComplexPoint> last_;
  double bands_above_ = 0;
  double clearance_ = 0;
};

} // namespace

std::optional<Gap> gap_at(const DysonEquation& equation, double x, double height,
                          std::optional<double> floor) {
  const auto point = Prober(equation, height).look(x);
  return point ? std::optional(Gap::around(equation, *point, floor)) : std::nullopt;
}

// Noise moves the bands, so a gap is sought by bisection on the number of bands above.
std::vector<Gap> inner_gaps(const DysonEquation& equation, const std::vector<Band>& bands,
                            double low, double high, std::optional<double> floor) {
  std::vector<Gap> gaps;
  Prober prober(equation, high - low);
  for (Index above = 1; above < std::ssize(bands); ++above) {
    const Band upper = bands[above - 1];
    const Band lower = bands[above];
    const double spacing = upper.centre - lower.centre;
    double top = gaps.empty() ? high : gaps.back().low().z;
    double bottom = low;
    if (spacing <= ((upper.spread + lower.spread) / 2) + (1e-7 * equation.size_of(upper.centre))) {
      continue;
    }
    double x =
        std::lerp(lower.centre, upper.centre,
                  std::clamp(lower.spread / (lower.spread + upper.spread + 1e-300), 0.02, 0.98));
    for (double stride = spacing / 2; top - bottom > spacing / 128; stride *= 2) {
      x = x > bottom && x < top ? x : std::midpoint(bottom, top);
      const auto point = prober.look(x);
      if (point && point->sheet.bands_above == above) {
        gaps.push_back(Gap::around(equation, *point, floor));
        break;
      }
      const bool too_low = prober.bands_above() > static_cast<double>(above);
      const double clearance = std::min(prober.clearance(), spacing);
      (too_low ? bottom : top) = x + (too_low ? clearance : -clearance);
      x += too_low ? stride : -stride;
    }
  }
  return gaps;
}

bool is_atom(const DysonEquation& equation, double low, double high) {
  return high - low <= 2e-7 * equation.size_of(low);
}

std::vector<DensityPoint>
sample_density(const DysonEquation& equation, const std::vector<double>& edges, Index points,
               const std::function<DensityPoint(const ComplexPoint&)>& read) {
  std::vector<DensityPoint> density;
  double support = 0;
  for (std::size_t band = 0; band < edges.size(); band += 2) {
    support += edges[band + 1] - edges[band];
  }
  double mass = 0;
  for (std::size_t band = 0; band < edges.size(); band += 2) {
    const double radius = (edges[band + 1] - edges[band]) / 2;
    const double share_of_points = 2 * radius / std::max(support, 1e-300);
    const auto intervals = std::max<Index>(
        {8, points / 8, std::llround(share_of_points * static_cast<double>(points))});
    const double angle_step = std::numbers::pi / static_cast<double>(intervals);
    std::optional<ComplexPoint> last;
    // The midpoint rule in the angle is exact for a square-root edge, and bears a hard one.
    for (Index i = 0; i < intervals && !is_atom(equation, edges[band], edges[band + 1]); ++i) {
      const double angle = (static_cast<double>(i) + 0.5) * angle_step;
      const double x = edges[band] + (radius * (1 - std::cos(angle)));
      last =
          solve_complex(equation, {x, 1e-9 * equation.size_of(x)}, radius, last ? &*last : nullptr);
      DensityPoint& point = density.emplace_back(read(*last));
      const double share = point.density * radius * std::sin(angle) * angle_step;
      point.cumulative = mass + (share / 2);
      mass += share;
    }
  }
  return density;
}

} // namespace bbpflow::detail
