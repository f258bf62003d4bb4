// A matrix Dyson equation g = Phi(g, z), for a small symmetric g. Phi's derivative in g must map
// positive matrices to positive ones, as it does for the gradient and the Hessian.
#pragma once

#include "bbpflow/core/matrix.hpp"

#include <complex>
#include <functional>
#include <optional>

namespace bbpflow::detail {

using Complex = std::complex<double>;
using ComplexMatrix = Eigen::MatrixXcd;

inline constexpr double finest_accuracy = 1e-11;

/// What stays the same across one gap of the bulk.
struct Sheet {
  Index bands_above = 0;
  Index poles = 0; ///< that the averaged terms have passed

  bool operator==(const Sheet&) const = default;
};

/// Newton's step solves (1 - derivative)[dg] - slope dz = residual.
template <class Scalar>
struct Linearization {
  using Square = Eigen::MatrixX<Scalar>;

  Square residual;
  Square slope;
  std::function<Square(const Square&)> derivative;
  Vector scale;           ///< entry (i, j) of g has the size scale_i scale_j
  Sheet sheet;            ///< at a real z
  double bands_above = 0; ///< at a complex z; it is fractional inside a band
};

class DysonEquation {
public:
  virtual ~DysonEquation() = default;

  [[nodiscard]] virtual Linearization<double> linearize(const Matrix& g, double z) const = 0;
  [[nodiscard]] virtual Linearization<Complex> linearize(const ComplexMatrix& g,
                                                         Complex z) const = 0;
  /// The solution without noise, which is good far from the bulk.
  [[nodiscard]] virtual ComplexMatrix guess(Complex z) const = 0;
  /// The parameter t = weights . diagonal(g) falls with z, and is regular through an edge.
  [[nodiscard]] virtual Vector parameter_weights() const = 0;
  /// Of tangents, and so of an edge's parameter. Solutions themselves are good to its square.
  [[nodiscard]] virtual double accuracy() const { return finest_accuracy; }
  /// The size against which rounding in z is measured.
  [[nodiscard]] virtual double size_of(double z) const = 0;
};

/// A real solution, and its tangent in t.
struct DysonPoint {
  double t = 0;
  double z = 0;
  Matrix g;
  double dz = 0;
  Matrix dg;
  double t_scale = 0;
  Sheet sheet;
  bool has_positive_tangent = false;

  /// Whether z is outside the bulk. Since (1 - derivative)[dg/dz] is negative, the derivative has
  /// spectral radius below one exactly if dg/dz is negative too. So an edge is a zero of dz.
  [[nodiscard]] bool is_stable() const { return dz < 0 && has_positive_tangent; }
};

/// Newton's method from g at this z, or from (g, z) at this t and on this sheet.
std::optional<DysonPoint> solve_at_value(const DysonEquation& equation, Matrix g, double z);
std::optional<DysonPoint> solve_at_parameter(const DysonEquation& equation, Matrix g, double z,
                                             double t, Sheet sheet);

/// The solution with Im g negative, at Im z > 0.
struct ComplexPoint {
  Complex z;
  ComplexMatrix g;
  ComplexMatrix dg; ///< dg/dz
  double bands_above = 0;
};

/// From `near` if that works, else from a `height` above the bulk. Throws ComputationFailed.
ComplexPoint solve_complex(const DysonEquation& equation, Complex z, double height,
                           const ComplexPoint* near = nullptr);

} // namespace bbpflow::detail
