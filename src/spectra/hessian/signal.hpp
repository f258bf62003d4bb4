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
  /// What does not depend on z: the inputs beyond the nodes, or the spikes.
  [[nodiscard]] Matrix constant_part() const;
  [[nodiscard]] Matrix dense(const NodeMatrices<double>& matrices);
  [[nodiscard]] Eigenpairs outermost_pairs(const NodeMatrices<double>& matrices);
  [[nodiscard]] const Eigenpairs& eigenpairs(double position);

  const HessianFrame& frame_;
  const HessianLaw& law_;
  Index outside_dim_;
  Index directions_;
  Matrix constant_; ///< made for the first dense K

  Gap* gap_ = nullptr;
  int side_ = 0;
  Index outermost_ = 0;
  std::map<double, Eigenpairs> known_;
};

} // namespace bbpflow::detail
