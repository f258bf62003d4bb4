#include "spectra/gradient/bulk.hpp"

#include <memory>
#include <numbers>

namespace bbpflow::detail {
namespace {

/// Far faster than a complex division.
template <class Scalar>
Eigen::ArrayX<Scalar> reciprocal(const Eigen::ArrayX<Scalar>& x) {
  return x.conjugate() * x.abs2().inverse();
}

} // namespace

template <class Scalar>
SelfEnergy<Scalar>::SelfEnergy(const Vector& nodes, const TiltedLaws& laws,
                               const Eigen::Matrix2<Scalar>& g)
    : g_(g), moments_(laws.means.size(), 3), value_(laws.means.size(), 3) {
  using Column = Eigen::ArrayX<Scalar>;
  const Scalar determinant = (g(0, 0) * g(1, 1)) - (g(0, 1) * g(0, 1));
  const auto rho = nodes.array();
  const Column inverse = reciprocal<Scalar>(1.0 - (2.0 * g(0, 1) + determinant * rho) * rho);
  Eigen::Array<Scalar, Eigen::Dynamic, 5> terms(nodes.size(), 5);
  terms << inverse, inverse * rho, inverse.square(), inverse.square() * rho,
      (inverse * rho).square();
  Eigen::Array<Scalar, Eigen::Dynamic, 5> sums =
      laws.sums(terms.real().matrix()).array().template cast<Scalar>();
  if constexpr (std::is_same_v<Scalar, Complex>) {
    sums.imag() = laws.sums(terms.imag().matrix());
  }
  value_ << g(1, 1) * sums.col(0),
      laws.means.array() + g(0, 1) * sums.col(0) + determinant * sums.col(1), g(0, 0) * sums.col(0);
  moments_ = sums.rightCols(3);
  poles_ = (inverse.real() < 0).count();
}

// Each node contributes N X N / denominator^2, with N = J + rho adj(g) and J the swap.
template <class Scalar>
auto SelfEnergy<Scalar>::derivative(const Eigen::Matrix2<Scalar>& change) const -> Columns {
  using Square = Eigen::Matrix2<Scalar>;
  const Square swap{{0, 1}, {1, 0}};
  const Square adjugate{{g_(1, 1), -g_(0, 1)}, {-g_(0, 1), g_(0, 0)}};
  const std::array<Square, 3> terms{swap * change * swap,
                                    swap * change * adjugate + adjugate * change * swap,
                                    adjugate * change * adjugate};
  Eigen::Matrix3<Scalar> coefficients;
  for (Index power = 0; power < 3; ++power) {
    coefficients.row(power) << terms[power](0, 0), terms[power](0, 1), terms[power](1, 1);
  }
  return moments_.matrix().lazyProduct(coefficients);
}

template class SelfEnergy<double>;

/// Row j of the bulk has the resolvent [y, b T12; b T12, x] / determinant.
template <class Scalar>
struct GradientBulk::Blocks {
  using Column = Eigen::ArrayX<Scalar>;

  Blocks(const GradientBulk& bulk, const Eigen::MatrixX<Scalar>& g, Scalar z)
      : energy(bulk.nodes_, bulk.laws_, g), x(z - energy.value().col(0)),
        y(z - bulk.squares_ * energy.value().col(2)),
        coupling(bulk.squares_ * energy.value().col(1)),
        determinant(x * y - coupling * energy.value().col(1)) {}

  SelfEnergy<Scalar> energy;
  Column x, y, coupling, determinant;
};

GradientBulk::GradientBulk(const ResidualLaw& law, const Vector& values, Index rows, Index width,
                           Index samples)
    : nodes_(law.nodes()), width_(static_cast<double>(width)) {
  const Index count = values.size();
  const auto n = static_cast<double>(samples);
  Vector tilts = Vector::Zero(count + 1);
  tilts.head(count) = values;
  laws_ = law.tilted(tilts);
  squares_ = 4 * tilts / width_;
  shares_ = Vector::Constant(count + 1, 1 / n);
  shares_[count] = static_cast<double>(rows - count) / n;
  const Vector second_moments = laws_.sums(Vector::Ones(nodes_.size()));
  for (Index j = 0; j < count; ++j) {
    const double noise = squares_[j] * second_moments[j] / n;
    const double signal = squares_[j] * laws_.means[j] * laws_.means[j];
    bands_.push_back({std::sqrt(signal + (static_cast<double>(rows) * noise)), std::sqrt(noise)});
  }
  std::ranges::sort(bands_, std::greater{}, &Band::centre);
}

template <class Scalar>
Linearization<Scalar> GradientBulk::linearize_in(const Eigen::MatrixX<Scalar>& g, Scalar z) const {
  using Column = Eigen::ArrayX<Scalar>;
  using Square = Eigen::MatrixX<Scalar>;
  const Blocks<Scalar> blocks(*this, g, z);
  const Column inverse = reciprocal<Scalar>(blocks.determinant);
  const Column left = blocks.y * inverse;
  const Column mixed = blocks.coupling * inverse;
  const Column right = squares_ * blocks.x * inverse;
  const auto sum = [&](const auto& a, const auto& b, const auto& c) {
    const Scalar corner = (shares_ * b).sum();
    return Square{{(shares_ * a).sum(), corner}, {corner, (shares_ * c).sum()}};
  };
  // With G = [left, mixed; mixed, right], a change of T changes G by G dT G.
  const auto sandwich = [&](const auto& a, const auto& b, const auto& c) {
    return sum(left * left * a + 2.0 * left * mixed * b + mixed * mixed * c,
               left * mixed * a + (left * right + mixed * mixed) * b + mixed * right * c,
               mixed * mixed * a + 2.0 * mixed * right * b + right * right * c);
  };
  Eigen::Matrix4<Scalar> jacobian = Eigen::Matrix4<Scalar>::Zero();
  for (const int entry : {0, 1, 3}) {
    Eigen::Matrix2<Scalar> change = Eigen::Matrix2<Scalar>::Zero();
    change(entry / 2, entry % 2) = change(entry % 2, entry / 2) = 1;
    const auto energy = blocks.energy.derivative(change);
    jacobian.col(entry) = sandwich(energy.col(0), energy.col(1), energy.col(2)).reshaped();
  }
  jacobian.col(2) = jacobian.col(1) /= 2;

  const Column cross = mixed * blocks.energy.value().col(1) * inverse;
  const Index count = std::ssize(bands_);
  const Index present = shares_[count] > 0 ? count + 1 : count;
  const auto determinants = blocks.determinant.head(present).real();
  Linearization<Scalar> linear{
      .residual = sum(left, mixed, right) - g,
      .slope = -sum(left * left + cross, mixed * (blocks.x + blocks.y) * inverse,
                    right * blocks.x * inverse + squares_ * cross),
      .derivative = [jacobian](const Square& x) -> Square {
        return (jacobian * x.reshaped()).reshaped(2, 2);
      },
      .scale = Eigen::Array2d((shares_ * left.abs2().sqrt()).sum(),
                              (shares_ * right.abs2().sqrt()).sum())
                   .sqrt(),
      .sheet = {(determinants.head(count) < 0).count(),
                blocks.energy.poles() +
                    (determinants > 0 && blocks.x.head(present).real() < 0).count() +
                    (determinants.tail(present - count) < 0).count()}};
  if constexpr (std::is_same_v<Scalar, Complex>) {
    linear.bands_above = blocks.determinant.head(count).arg().abs().sum() / std::numbers::pi;
  }
  return linear;
}

Linearization<double> GradientBulk::linearize(const Matrix& g, double z) const {
  return linearize_in(g, z);
}

Linearization<Complex> GradientBulk::linearize(const ComplexMatrix& g, Complex z) const {
  return linearize_in(g, z);
}

// The rows that the weights miss already make g11 about (d - k) / (n z).
ComplexMatrix GradientBulk::guess(Complex z) const {
  const ComplexMatrix g{{shares_.tail(1).sum() / z, 0}, {0, 0}};
  return g + linearize(g, z).residual;
}

DensityPoint GradientBulk::density(const ComplexPoint& point) const {
  const Blocks<Complex> blocks(*this, point.g, point.z);
  const auto change = blocks.energy.derivative(point.dg);
  const Eigen::ArrayXcd dx = 1.0 - change.col(0);
  const Eigen::ArrayXcd growth = (dx * blocks.y + blocks.x * (1.0 - squares_ * change.col(2)) -
                                  2.0 * blocks.coupling * change.col(1)) /
                                 blocks.determinant;
  const Index count = std::ssize(bands_);
  const double transform = (blocks.x / blocks.determinant).head(count).sum().imag();
  const double slope = ((dx - blocks.x * growth) / blocks.determinant).head(count).sum().imag();
  return {.value = point.z.real(),
          .density = -2 * transform / (std::numbers::pi * width_),
          .slope = 1 + (point.z.real() * slope / transform)};
}

Vector GradientBulk::right_resolvent(const DysonPoint& point) const {
  const Blocks<double> blocks(*this, point.g, point.z);
  return (blocks.x / blocks.determinant).head(std::ssize(bands_));
}

} // namespace bbpflow::detail
