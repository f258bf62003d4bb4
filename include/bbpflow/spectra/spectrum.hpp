#pragma once

#include "bbpflow/core/matrix.hpp"

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace bbpflow {

/// Values are eigenvalues of W W^T / P, singular values of the gradient, or eigenvalues of the
/// Hessian.
enum class MatrixKind { weight, gradient, hessian };

inline constexpr std::array all_matrices{MatrixKind::weight, MatrixKind::gradient,
                                         MatrixKind::hessian};

/// "weight", "gradient" or "hessian".
[[nodiscard]] const char* matrix_name(MatrixKind matrix);

/// Where most of a Hessian outlier's eigenvector lies.
enum class BranchKind {
  residual, ///< along what the student's span misses of the teacher
  parallel, ///< in the student's span
  spike     ///< along single samples, which say nothing of the teacher
};

/// A value outside the bulk. Masses are squared overlaps of its unit vector, one for each mode.
struct Outlier {
  double value = 0;
  /// Its mass in the teacher's span (5.3), or for the Hessian in that of teacher and student.
  double residue = 0;
  std::optional<Index> mode; ///< counted from 0; absent if no mode belongs to it
  Vector teacher_mass;       ///< on theta_i; for the gradient, of the left vector

  Vector right_mass; ///< gradient: of the right vector on W^T theta_i

  std::optional<BranchKind> kind; ///< Hessian
  Vector residual_mass;     ///< Hessian: on the directions of theta_i outside the student's span
  double parallel_mass = 0; ///< Hessian: on the student's span
};

struct DensityPoint {
  double value = 0;
  double density = 0;
  double slope = 0;      ///< 1 + dlog(density)/dlog(value), (5.5); for the gradient
  double cumulative = 0; ///< the share of all values that lie in the bulk below this one
};

struct Spectrum {
  enum class Condition {
    ok,
    no_bulk,       ///< it has collapsed below rounding, or has no room beside the frame
    zero,          ///< the matrix vanishes
    outermost_only ///< other roots, gaps and margins were not sought
  };

  MatrixKind matrix = MatrixKind::weight;
  Condition condition = Condition::ok;
  /// Why the theory should not be trusted here. Empty if there is no such reason.
  std::string caveat;

  /// Both ends of each band of the bulk, ascending. Empty if there is no bulk.
  std::vector<double> edges;
  /// The top edge plus a finite-size buffer: what a value must pass to be visible.
  double threshold = 0;
  /// Hessian: the same below the lowest edge.
  std::optional<double> lower_threshold;
  /// Descending.
  std::vector<Outlier> outliers;
  /// For each mode; positive is visible. For the weights and the gradient it is (its value /
  /// threshold) - 1, or -1 if it has none. For the Hessian it is its residual mass below the lower
  /// threshold, less contact_mass.
  Vector margins;

  /// Of the theory of the gradient or Hessian.
  std::vector<DensityPoint> density;
  double mass_at_zero = 0;
  /// Hessian theory: the eigenvalues of -(K - z) at the lowest edge and of K - z at the highest,
  /// descending. Each positive one is a root on that side, and a zero is a contact.
  Vector left_margins;
  Vector right_margins;

  /// Of the weights, or a gradient from compare_spectra(): the values without the teacher's rows of
  /// W and of the matrix, descending.
  Vector bulk;
  /// Of the weights or a sample, where all are known: every value that is not zero, descending.
  Vector eigenvalues;
  /// Weights: the teacher masses of those, as columns.
  Matrix teacher_mass;

  /// A mode's visible branch, or null. For the Hessian it is the lowest that holds contact_mass of
  /// the mode's residual direction, or else the one that holds most.
  [[nodiscard]] const Outlier* branch(Index mode) const;
};

/// A Hessian's residual branch meets the bulk when this much of it is left outside.
inline constexpr double contact_mass = 0.25;

/// How far apart the branches of two spectra of one state are (appendix E).
struct SpectrumDistance {
  /// The largest over the modes that both show, if any. That of roots is in units of the first's
  /// threshold, or for the Hessian of its bulk's width.
  std::optional<double> root;
  std::optional<double> residue;
  Index labels = 0; ///< modes that are visible in only one of the two
};

[[nodiscard]] SpectrumDistance branch_distance(const Spectrum& a, const Spectrum& b);

} // namespace bbpflow
