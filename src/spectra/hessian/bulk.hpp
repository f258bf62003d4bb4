// The Hessian's bulk, (5.11): z = 1 / (alpha g) + <T>, where g is -S / alpha.
#pragma once

#include "spectra/dyson/support.hpp"
#include "spectra/hessian/law.hpp"

namespace bbpflow::detail {

class HessianBulk final : public DysonEquation {
public:
  /// `alpha` is n over the dimensions outside the frame.
  HessianBulk(const HessianFrame& frame, HessianLaw law, double alpha);

  [[nodiscard]] Linearization<double> linearize(const Matrix& g, double z) const override;
  [[nodiscard]] Linearization<Complex> linearize(const ComplexMatrix& g, Complex z) const override;
  [[nodiscard]] ComplexMatrix guess(Complex z) const override;
  [[nodiscard]] Vector parameter_weights() const override { return Vector::Ones(centres_.size()); }
  [[nodiscard]] double size_of(double z) const override { return std::max(std::abs(z), size_); }

  [[nodiscard]] double accuracy() const override { return law_.accuracy; }

  [[nodiscard]] const HessianLaw& law() const { return law_; }
  [[nodiscard]] const std::vector<Band>& bands() const { return bands_; }
  /// Side -1 is left and +1 right. The search starts from `hint` if that is plausible.
  [[nodiscard]] Gap outside(int side, std::optional<double> hint = {}) const;
  [[nodiscard]] Complex stieltjes(const ComplexPoint& point) const;

private:
  template <class Scalar>
  [[nodiscard]] Linearization<Scalar> linearize_in(const Eigen::MatrixX<Scalar>& g, Scalar z) const;

  HessianLaw law_;
  double alpha_;
  Matrix missing_mean_; ///< of A, from beyond the nodes
  Vector centres_;      ///< the eigenvalues of <A>
  Matrix axes_;
  std::vector<Band> bands_;
  double size_ = 0;
};

/// One sample's own inputs, as rows. On the given side, those that spike are set apart: as nodes
/// they would make islands that overshoot the edge.
[[nodiscard]] HessianLaw quenched_law(const HessianFrame& frame, const Matrix& xi,
                                      Index outside_dim, int side);

} // namespace bbpflow::detail
