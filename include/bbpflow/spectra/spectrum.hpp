#pragma once

#include "bbpflow/core/matrix.hpp"

#include <optional>
#include <vector>

namespace bbpflow {

/// An eigenvalue beyond the visibility threshold.
struct Outlier {
  double value = 0;
  double residue = 0;        ///< its eigenvector's squared length in the teacher's span (5.3)
  std::optional<Index> mode; ///< counted from 0; absent if every mode lies better elsewhere
  Vector teacher_mass;       ///< its squared overlap with each teacher direction
};

struct Spectrum {
  /// The ends of the bulk, ascending. Empty if there is no bulk.
  std::vector<double> edges;
  /// The top edge plus a finite-size buffer: what an eigenvalue must pass to be visible.
  double threshold = 0;
  /// The bulk's values, descending.
  Vector bulk;
  /// Descending.
  std::vector<Outlier> outliers;
  /// For each mode, (its eigenvalue / threshold) - 1, or -1 if it has none. Positive is visible.
  Vector margins;

  /// Every eigenvalue that is not zero, descending, with the teacher masses as columns.
  Vector eigenvalues;
  Matrix teacher_mass;
};

} // namespace bbpflow
