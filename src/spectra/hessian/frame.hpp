#pragma once

#include "bbpflow/model/teacher.hpp"
#include "bbpflow/spectra/spectrum.hpp"

namespace bbpflow::detail {

/// The span of student and teacher, in which the Hessian's weights A = u u^T + s I (5.10) live. Its
/// first directions are parallel, spanning W, and the rest residual. Vectors on it are r x P.
struct HessianFrame {
  /// The first k of `rows` are the teacher's.
  HessianFrame(const Teacher& teacher, const Matrix& rows);

  [[nodiscard]] Index size() const { return weights.rows(); }
  [[nodiscard]] Index width() const { return weights.cols(); }

  /// The population Hessian, <A (x) xi xi^T>.
  [[nodiscard]] Matrix population(const MatrixRef& v) const;
  [[nodiscard]] Matrix population() const;

  /// With its masses, kind and mode, from its part in the frame and its mass on single inputs.
  [[nodiscard]] Outlier outlier(double value, const MatrixRef& v, double mass_on_inputs) const;

  Matrix basis; ///< the directions, in the coordinates of `rows`
  Index parallel = 0;
  Matrix weights;
  Matrix directions; ///< Theta
  /// The orthonormal columns nearest to the residual parts of Theta sqrt(mu).
  Matrix residuals;
  Matrix error; ///< E
  Matrix mean;  ///< <A>
};

/// Sets each mode's margin from the outliers below the lower threshold.
void set_contact_margins(Index modes, Spectrum& spectrum);

} // namespace bbpflow::detail
