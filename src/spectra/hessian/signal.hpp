// K(z) = <T (x) xi xi^T>, on the frame and one more direction for each spike.
#pragma once

#include "bbpflow/spectra/outliers.hpp"
#include "core/singular_system.hpp"
#include "spectra/hessian/bulk.hpp"
#include "spectra/hessian/node_matrices.hpp"

namespace bbpflow::detail {

/// Positions are -t. Vectors are matrices with a row for each direction and a column for each
/// neuron.
class HessianSignal final : public ReducedEquation {
public:
  HessianSignal(const HessianFrame& frame, const HessianLaw& law, Index outside_dim);

  /// With `outermost` above zero, it sees only that many roots on the `side` of the bulk.
  void follow(Gap& gap, int side = 0, Index outermost = 0);

  [[nodiscard]] Index size() const { return directions_ * frame_.width(); }
  [[nodiscard]] Count count(double position) override;
  [[nodiscard]] NullSpace null_space(double position, Index first, Index size) override;
  [[nodiscard]] Outlier outlier(const Root& root) const;

private:
  /// sum_l w_l T_l (x) x_l x_l^T, with T's pairs in rows.
  [[nodiscard]] Matrix lift(const Matrix& pairs, const Matrix& weighted_pairs, Index size) const;
  [[nodiscard]] Matrix dense(const DysonPoint& point);
  [[nodiscard]] Eigenpairs outermost_pairs(const DysonPoint& point);
  [[nodiscard]] const Eigenpairs& eigenpairs(double position);

  const HessianFrame& frame_;
  const HessianLaw& law_;
  Index outside_dim_;
  Index directions_;
  Matrix weighted_pairs_; ///< w xi xi^T, made for the first dense K
  Matrix constant_;       ///< the part of a dense K that does not depend on z

  Gap* gap_ = nullptr;
  int side_ = 0;
  Index outermost_ = 0;
  std::map<double, Eigenpairs> known_;
};

} // namespace bbpflow::detail
