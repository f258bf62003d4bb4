#include "spectra/dyson/equation.hpp"

#include "bbpflow/core/error.hpp"
#include "spectra/dyson/gmres.hpp"

#include <Eigen/Cholesky>

namespace bbpflow::detail {
namespace {

/// Newton's linear system, with one more row that fixes either dz or dt, and with each unknown in
/// units of its size.
template <class Scalar>
class NewtonSystem {
public:
  using Square = Eigen::MatrixX<Scalar>;
  using Column = Eigen::VectorX<Scalar>;

  explicit NewtonSystem(Linearization<Scalar> linear)
      : linear_(std::move(linear)), sizes_(linear_.scale * linear_.scale.transpose()),
        slope_(linear_.slope.cwiseQuotient(sizes_)), slope_size_(slope_.norm()) {}

  [[nodiscard]] const Linearization<Scalar>& linear() const { return linear_; }
  [[nodiscard]] double size_of(const Square& x) const { return x.cwiseQuotient(sizes_).norm(); }
  /// The error that rounding z causes.
  [[nodiscard]] double noise(double z_size) const { return 1e-14 * z_size * slope_size_; }

  /// The changes (dg, dz) that remove `residual` and change t, or without weights z, by `change`.
  [[nodiscard]] std::pair<Square, Scalar> solve(const Square& residual, const Vector* weights,
                                                double change, double accuracy) const {
    const Index rows = sizes_.rows();
    const Index last = sizes_.size();
    const Vector row =
        weights != nullptr ? Vector(weights->cwiseProduct(sizes_.diagonal())) : Vector();
    const double row_size = weights != nullptr ? row.norm() : 1 / slope_size_;
    const auto apply = [&](const Eigen::Ref<const Column>& x) {
      const Square scaled = x.head(last).reshaped(rows, rows);
      const Square image = linear_.derivative(scaled.cwiseProduct(sizes_)).cwiseQuotient(sizes_);
      Column y(last + 1);
      y.head(last) = (scaled - image - slope_ * (x[last] / slope_size_)).reshaped();
      y[last] = weights != nullptr ? scaled.diagonal().cwiseProduct(row).sum() / row_size : x[last];
      return y;
    };
    Column right(last + 1);
    right << residual.cwiseQuotient(sizes_).reshaped(), change / row_size;
    const Column x = gmres<Scalar>(apply, right, accuracy);
    const Square dg = x.head(last).reshaped(rows, rows).cwiseProduct(sizes_);
    return {(dg + dg.transpose()) / 2, x[last] / slope_size_};
  }

  [[nodiscard]] std::pair<Square, Scalar> tangent(const Vector* weights, double accuracy) const {
    return solve(Square::Zero(sizes_.rows(), sizes_.rows()), weights, 1, accuracy / 10);
  }

  /// Whether x is positive semidefinite, up to `slack` in units of g's entries.
  [[nodiscard]] bool is_positive(const Matrix& x, double slack) const {
    Matrix scaled = x.cwiseQuotient(sizes_);
    scaled.diagonal().array() += slack + (1e-7 * scaled.norm());
    return scaled.llt().info() == Eigen::Success;
  }

private:
  Linearization<Scalar> linear_;
  Matrix sizes_;
  Square slope_;
  double slope_size_;
};

/// Moves g, and z too if `t` is given, to a solution. Returns the system there.
template <class Scalar>
std::optional<NewtonSystem<Scalar>>
converge(const DysonEquation& equation, Eigen::MatrixX<Scalar>& g, Scalar& z,
         std::optional<double> t = {}, std::optional<Sheet> sheet = {}) {
  const Vector weights = equation.parameter_weights();
  double least_error = HUGE_VAL;
  for (int iteration = 0, setbacks = 0; iteration < 25 && g.allFinite(); ++iteration) {
    NewtonSystem<Scalar> system(equation.linearize(g, z));
    const double error = system.size_of(system.linear().residual);
    setbacks += error < least_error ? 0 : 1;
    if (!std::isfinite(error) || setbacks > 2 || (sheet && system.linear().sheet != *sheet)) {
      break;
    }
    const double floor = finest_accuracy + system.noise(equation.size_of(std::abs(z)));
    if (error <= floor) {
      return system;
    }
    least_error = std::min(least_error, error);
    const double change = t ? *t - std::real(g.diagonal().cwiseProduct(weights).sum()) : 0;
    const double forcing = std::clamp(std::max(error, floor / error) / 10, 1e-12, 1e-3);
    const auto [dg, dz] =
        system.solve(system.linear().residual, t ? &weights : nullptr, change, forcing);
    g += dg;
    z += t ? dz : Scalar{0};
    if (error <= equation.accuracy() && system.size_of(dg) <= 10 * equation.accuracy()) {
      return system;
    }
  }
  return std::nullopt;
}

std::optional<DysonPoint> solve_real(const DysonEquation& equation, Matrix g, double z,
                                     std::optional<double> t, std::optional<Sheet> sheet) {
  const auto system = converge<double>(equation, g, z, t, sheet);
  if (!system) {
    return std::nullopt;
  }
  const Vector weights = equation.parameter_weights();
  const auto [dg, dz] = system->tangent(&weights, equation.accuracy());
  if (!dg.allFinite() || !std::isfinite(dz)) {
    return std::nullopt;
  }
  return DysonPoint{.t = t.value_or(weights.dot(g.diagonal())),
                    .z = z,
                    .g = std::move(g),
                    .dz = dz,
                    .dg = dg,
                    .t_scale = weights.dot(system->linear().scale.cwiseAbs2()),
                    .sheet = system->linear().sheet,
                    .has_positive_tangent = system->is_positive(dg, 0)};
}

std::optional<ComplexPoint> physical_solution(const DysonEquation& equation, ComplexMatrix g,
                                              Complex z) {
  const auto system = converge<Complex>(equation, g, z);
  if (!system || !system->is_positive(-g.imag(), 1e-11)) {
    return std::nullopt;
  }
  return ComplexPoint{z, std::move(g), system->tangent(nullptr, equation.accuracy()).first,
                      system->linear().bands_above};
}

std::optional<ComplexPoint> continued(const DysonEquation& equation, const ComplexPoint& from,
                                      Complex z) {
  const ComplexMatrix change = (z - from.z) * from.dg;
  return physical_solution(equation, change.norm() < from.g.norm() ? from.g + change : from.g, z);
}

} // namespace

std::optional<DysonPoint> solve_at_value(const DysonEquation& equation, Matrix g, double z) {
  return solve_real(equation, std::move(g), z, {}, {});
}

std::optional<DysonPoint> solve_at_parameter(const DysonEquation& equation, Matrix g, double z,
                                             double t, Sheet sheet) {
  return solve_real(equation, std::move(g), z, t, sheet);
}

ComplexPoint solve_complex(const DysonEquation& equation, Complex z, double height,
                           const ComplexPoint* near) {
  if (auto point = near != nullptr ? continued(equation, *near, z) : std::nullopt) {
    return *point;
  }
  std::optional<ComplexPoint> point;
  for (Complex start(z.real(), std::max(height, z.imag())); !point && std::isfinite(start.imag());
       start.imag(16 * start.imag())) {
    point = physical_solution(equation, equation.guess(start), start);
  }
  double ratio = 0.25;
  for (int attempt = 0; point && attempt < 300 && ratio < 0.999; ++attempt) {
    if (point->z == z) {
      return *point;
    }
    const Complex lower(z.real(), std::max(z.imag(), ratio * point->z.imag()));
    auto next = continued(equation, *point, lower);
    ratio = next ? std::max(ratio * ratio, 1e-4) : std::sqrt(ratio);
    point = next ? std::move(next) : point;
  }
  throw ComputationFailed("the Dyson equation could not be followed down to the real axis");
}

} // namespace bbpflow::detail
