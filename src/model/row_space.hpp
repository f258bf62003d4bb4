// Changes of basis that leave the dynamics alone.
#pragma once

#include "bbpflow/model/frame_state.hpp"

#include <optional>

namespace bbpflow::detail {

/// The min(rows, cols) x cols factor R of A = QR, with a non-negative diagonal.
Matrix triangular_factor(const MatrixRef& a);

/// The same state in `rows` rows: padded with zeros, or with the rows below the teacher's
/// compressed by QR.
Matrix fit_rows(const MatrixRef& factor, Index modes, Index rows);

/// Every update has the form (matrix) W, so W never leaves its initial row space. Evolving only
/// that space saves work when P > d, and keeps rounding out of the null space, where a filter
/// with a < 1 would amplify it.
class RowSpace {
public:
  explicit RowSpace(const FrameState& start);

  /// The start in a basis of its row space, with full column rank.
  [[nodiscard]] const Matrix& factor() const { return factor_; }
  /// Back from that basis to the P columns.
  [[nodiscard]] Matrix expand(const Matrix& reduced) const;
  [[nodiscard]] FrameState state(const Matrix& reduced) const;

private:
  Teacher teacher_;
  Index dim_;
  std::optional<Matrix> basis_; ///< absent at full rank
  Matrix factor_;
};

} // namespace bbpflow::detail
