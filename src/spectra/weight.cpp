#include "bbpflow/spectra/weight.hpp"

#include "bbpflow/spectra/labels.hpp"
#include "bbpflow/spectra/outliers.hpp"
#include "core/singular_system.hpp"
#include "model/shape.hpp"

namespace bbpflow {
namespace {

/// K(z) = A + sum_j c_j c_j^T / (z - s_j), where A = M^T M / P and c_j couples the teacher to the
/// bulk's eigenvector j. `bulk` decomposes L / sqrt(P), and `alignment` is M / sqrt(P).
MatrixEquation reduced_equation(const detail::ThinSvd& bulk, const Matrix& alignment) {
  const Matrix signal = alignment.transpose() * alignment;
  const Matrix couplings = bulk.values.asDiagonal() * bulk.right.transpose() * alignment;
  const auto resolved = [couplings, poles = Vector(bulk.values.cwiseAbs2())](double z) -> Matrix {
    return (z - poles.array()).inverse().matrix().asDiagonal() * couplings;
  };
  return {[=](double z) -> Matrix { return signal + couplings.transpose() * resolved(z); },
          [=](double z) -> Matrix { return -resolved(z).transpose() * resolved(z); }};
}

/// Sets the bulk, its edges and the threshold. `trace` is that of W W^T / P.
void describe_bulk(const Vector& singular_values, Index size, double trace, Spectrum& spectrum) {
  spectrum.bulk = Vector::Zero(size);
  spectrum.bulk.head(singular_values.size()) = singular_values.cwiseAbs2();
  const double rounding = 1e-14 * trace;
  spectrum.threshold = rounding;
  if (size == 0 || spectrum.bulk[0] <= rounding) {
    spectrum.condition = Spectrum::Condition::no_bulk;
  } else {
    const double edge = spectrum.bulk[0];
    spectrum.edges = {spectrum.bulk[size - 1], edge};
    // A flat bulk has no buffer, and must not pass its own edge by rounding.
    spectrum.threshold +=
        std::max(visibility_threshold(edge, spectrum.bulk.mean(), size), (1 + 1e-6) * edge);
  }
}

/// Sets the margins and the outliers from the eigenvalues and their masses.
void label(Spectrum& spectrum) {
  for (Index j = 0; j < (spectrum.eigenvalues.array() > spectrum.threshold).count(); ++j) {
    const Vector mass = spectrum.teacher_mass.col(j);
    spectrum.outliers.push_back({.value = spectrum.eigenvalues[j],
                                 .residue = std::min(mass.sum(), 1.0),
                                 .teacher_mass = mass});
  }
  label_outliers(spectrum.eigenvalues, spectrum.teacher_mass, spectrum);
}

} // namespace

Spectrum weight_spectrum(const FrameState& state, OutlierMethod method) {
  const Index modes = state.modes();
  const Matrix factor = state.factor() / std::sqrt(state.width());
  const Index bulk_size = factor.rows() - modes;
  const double trace = factor.squaredNorm();

  Spectrum spectrum;
  const auto bulk = factor.bottomRows(bulk_size);
  describe_bulk(detail::top_of_thin_svd(bulk, 0).values, bulk_size, trace, spectrum);

  // Labels weigh every eigenvector, also those inside the bulk. Null vectors carry teacher mass
  // but are no branches, and the rank cut leaves them out.
  const detail::ThinSvd whole = detail::top_of_thin_svd(factor, modes);
  spectrum.eigenvalues = whole.values.cwiseAbs2();
  spectrum.teacher_mass = whole.left.cwiseAbs2();

  if (method == OutlierMethod::reduced_equation && trace > 0) {
    detail::require_memory(8 * detail::matrix_bytes(modes, modes), "use diagonalization");
    MatrixEquation equation =
        reduced_equation(detail::thin_svd(bulk), factor.topRows(modes).transpose());
    for (Index j = 0; const Root& root : find_roots(equation, spectrum.threshold, 2 * trace)) {
      spectrum.eigenvalues[j] = root.value;
      spectrum.teacher_mass.col(j++) = root.vector.cwiseAbs2();
    }
  }
  label(spectrum);
  return spectrum;
}

} // namespace bbpflow
