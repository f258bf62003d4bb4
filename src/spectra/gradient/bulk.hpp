// The gradient's bulk: a Dyson equation for the 2 x 2 resolvent g of its dilation.
#pragma once

#include "spectra/dyson/support.hpp"
#include "spectra/gradient/residual_law.hpp"

namespace bbpflow::detail {

/// T(e) for each tilt e, as the columns T11, T12 and T22.
template <class Scalar>
class SelfEnergy {
public:
  using Columns = Eigen::Array<Scalar, Eigen::Dynamic, 3>;

  SelfEnergy(const Vector& nodes, const TiltedLaws& laws, const Eigen::Matrix2<Scalar>& g);

  [[nodiscard]] const Columns& value() const { return value_; }
  /// Along a change of g.
  [[nodiscard]] Columns derivative(const Eigen::Matrix2<Scalar>& change) const;
  [[nodiscard]] Index poles() const { return poles_; }

private:
  Eigen::Matrix2<Scalar> g_;
  Columns moments_; ///< sums of weight rho^(0, 1, 2) / denominator^2
  Columns value_;
  Index poles_ = 0;
};

class GradientBulk final : public DysonEquation {
public:
  /// `values` are the eigenvalues s_j of S that count, descending, and `rows` is d - k.
  GradientBulk(const ResidualLaw& law, const Vector& values, Index rows, Index width,
               Index samples);

  [[nodiscard]] Linearization<double> linearize(const Matrix& g, double z) const override;
  [[nodiscard]] Linearization<Complex> linearize(const ComplexMatrix& g, Complex z) const override;
  [[nodiscard]] ComplexMatrix guess(Complex z) const override;
  [[nodiscard]] Vector parameter_weights() const override { return Vector::Unit(2, 1); }
  [[nodiscard]] double size_of(double z) const override { return std::abs(z); }

  [[nodiscard]] const std::vector<Band>& bands() const { return bands_; }
  [[nodiscard]] DensityPoint density(const ComplexPoint& point) const;
  /// For each s_j, the diagonal entry of the resolvent on the right side.
  [[nodiscard]] Vector right_resolvent(const DysonPoint& point) const;

private:
  template <class Scalar>
  struct Blocks;
  template <class Scalar>
  [[nodiscard]] Linearization<Scalar> linearize_in(const Eigen::MatrixX<Scalar>& g, Scalar z) const;

  Vector nodes_;
  TiltedLaws laws_;        ///< for each s_j, and last for the rows that the weights miss
  Eigen::ArrayXd squares_; ///< b_j^2 = 4 s_j / P
  Eigen::ArrayXd shares_;  ///< multiplicity over n
  double width_;
  std::vector<Band> bands_;
};

} // namespace bbpflow::detail
