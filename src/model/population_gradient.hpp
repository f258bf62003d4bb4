#pragma once

#include "bbpflow/model/teacher.hpp"
#include "core/backend.hpp"

#include <vector>

namespace bbpflow::detail {

/// G = (2/P)(2E + tr E) Y = (4/P^2) Y Q + (2/P)(tr E - 2 Lambda) Y, for a factor of fixed shape.
template <class Scalar>
class PopulationGradient {
public:
  PopulationGradient(Backend<Scalar>& backend, const Teacher& teacher, Index width, Index rows,
                     Index cols)
      : backend_(backend), strengths_(teacher.strengths().begin(), teacher.strengths().end()),
        total_strength_(teacher.strengths().cast<Scalar>().sum()),
        inverse_width_(1 / static_cast<Scalar>(width)), row_factors_(rows),
        gram_(backend.allocate(cols, cols)) {
    strengths_.resize(rows);
  }

  /// Returns |Y|^2, which it needs anyway.
  Scalar compute(View<Scalar> factor, View<Scalar> gradient) {
    const Scalar squared_norm = backend_.squared_norm(factor);
    const Scalar trace = (squared_norm * inverse_width_) - total_strength_;
    backend_.multiply(factor, factor, gram_, {.transpose_a = true, .symmetric = true});
    for (std::size_t i = 0; i < row_factors_.size(); ++i) {
      row_factors_[i] = 2 * inverse_width_ * (trace - (2 * strengths_[i]));
    }
    backend_.scale_rows(row_factors_, factor, 0, gradient);
    backend_.multiply(factor, gram_, gradient,
                      {.alpha = 4 * inverse_width_ * inverse_width_, .beta = 1});
    return squared_norm;
  }

private:
  Backend<Scalar>& backend_;
  std::vector<Scalar> strengths_; ///< zero below the teacher's rows
  Scalar total_strength_;
  Scalar inverse_width_;
  std::vector<Scalar> row_factors_;
  Buffer<Scalar> gram_;
};

} // namespace bbpflow::detail
