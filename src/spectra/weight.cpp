#include "bbpflow/spectra/weight.hpp"

#include "bbpflow/spectra/labels.hpp"
#include "core/singular_system.hpp"
#include "model/shape.hpp"

#include <boost/math/tools/toms748_solve.hpp>

namespace bbpflow {
namespace {

using detail::symmetric_eigenpairs;

/// The finite outlier matrix K(z) = A + sum_j c_j c_j^T / (z - s_j), where A = M^T M / P and c_j
/// couples the teacher to the bulk's eigenvector j. Above the bulk, its eigenvalues fall with z.
class ReducedEquation {
public:
  /// `bulk` decomposes L / sqrt(P), and `alignment` is M / sqrt(P).
  ReducedEquation(const detail::ThinSvd& bulk, const Matrix& alignment)
      : signal_(alignment.transpose() * alignment), poles_(bulk.values.cwiseAbs2()),
        couplings_(bulk.values.asDiagonal() * bulk.right.transpose() * alignment) {}

  /// The roots between `low` and `high`, descending. Root i is where K's eigenvalue i meets z.
  [[nodiscard]] Vector roots(double low, double high) const {
    Vector roots((eigenpairs(low).values.array() > low).count());
    for (Index i = 0; i < roots.size(); ++i) {
      const auto excess = [&](double z) { return eigenpairs(z).values[i] - z; };
      std::uintmax_t evaluations = 200;
      const auto bracket = boost::math::tools::toms748_solve(
          excess, low, high, boost::math::tools::eps_tolerance<double>(), evaluations);
      roots[i] = (bracket.first + bracket.second) / 2;
    }
    return roots;
  }

  /// Squared teacher overlaps, in a column for each root. Roots too close to tell apart share one
  /// K, so that their vectors stay orthogonal.
  [[nodiscard]] Matrix masses(const Vector& roots) const {
    Matrix masses(signal_.rows(), roots.size());
    for (Index first = 0, count = 1; first < roots.size(); first += count, count = 1) {
      while (first + count < roots.size() && roots[first + count] > (1 - 1e-11) * roots[first]) {
        ++count;
      }
      const Matrix vectors = eigenpairs(roots[first]).vectors.middleCols(first, count);
      // The whole eigenvector is (u, bulk_part), so its squared length is u^T (I - K') u.
      const Matrix bulk_part = resolved_couplings(roots[first]) * vectors;
      const auto lengths = symmetric_eigenpairs(bulk_part.transpose() * bulk_part);
      masses.middleCols(first, count) =
          (vectors * lengths.vectors).cwiseAbs2() *
          (1 + lengths.values.array()).inverse().matrix().asDiagonal();
    }
    return masses;
  }

private:
  [[nodiscard]] Matrix resolved_couplings(double z) const {
    return (z - poles_.array()).inverse().matrix().asDiagonal() * couplings_;
  }
  [[nodiscard]] detail::Eigenpairs eigenpairs(double z) const {
    return symmetric_eigenpairs(signal_ + couplings_.transpose() * resolved_couplings(z));
  }

  Matrix signal_;
  Vector poles_;
  Matrix couplings_;
};

/// Sets the bulk, its edges and the threshold. `trace` is that of W W^T / P.
void describe_bulk(const Vector& singular_values, Index size, double trace, Spectrum& spectrum) {
  spectrum.bulk = Vector::Zero(size);
  spectrum.bulk.head(singular_values.size()) = singular_values.cwiseAbs2();
  const double rounding = 1e-14 * trace;
  spectrum.threshold = rounding;
  if (size > 0 && spectrum.bulk[0] > rounding) {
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
  const auto assigned = assign_modes(spectrum.teacher_mass);
  spectrum.margins = Vector::Constant(std::ssize(assigned), -1);
  for (Index mode = 0; mode < std::ssize(assigned); ++mode) {
    if (const auto j = assigned[mode]) {
      spectrum.margins[mode] = (spectrum.eigenvalues[*j] - spectrum.threshold) / spectrum.threshold;
      if (*j < std::ssize(spectrum.outliers)) {
        spectrum.outliers[*j].mode = mode;
      }
    }
  }
}

} // namespace

Spectrum weight_spectrum(const FrameState& state, OutlierMethod method) {
  const Index modes = state.modes();
  const Matrix factor = state.factor() / std::sqrt(state.width());
  const Index bulk_size = factor.rows() - modes;
  const double trace = factor.squaredNorm();

  Spectrum spectrum;
  const detail::ThinSvd bulk = detail::thin_svd(factor.bottomRows(bulk_size));
  describe_bulk(bulk.values, bulk_size, trace, spectrum);

  // Labels weigh every eigenvector, also those inside the bulk. Null vectors carry teacher mass
  // but are no branches, and the rank cut leaves them out.
  const detail::ThinSvd whole = detail::thin_svd(factor);
  spectrum.eigenvalues = whole.values.cwiseAbs2();
  spectrum.teacher_mass = whole.left.topRows(modes).cwiseAbs2();

  if (method == OutlierMethod::reduced_equation) {
    detail::require_memory(8 * detail::matrix_bytes(modes, modes), "use diagonalization");
    const ReducedEquation equation(bulk, factor.topRows(modes).transpose());
    const Vector roots = equation.roots(spectrum.threshold, 2 * trace);
    spectrum.eigenvalues.head(roots.size()) = roots;
    spectrum.teacher_mass.leftCols(roots.size()) = equation.masses(roots);
  }
  label(spectrum);
  return spectrum;
}

} // namespace bbpflow
