#include "spectra/gradient/residual_law.hpp"

#include <unsupported/Eigen/FFT>

#include <algorithm>
#include <numbers>

namespace bbpflow::detail {
namespace {

using Complex = std::complex<double>;

constexpr Index grid_points = 1024;

/// The product of (1 + 2iue)^(-1/2) over the eigenvalues. The root's branch follows the winding.
Complex characteristic(const Vector& eigenvalues, double u) {
  double real = 1;
  double imaginary = 0;
  bool flipped = false;
  for (const double e : eigenvalues) {
    const double next = imaginary + (2 * u * e * real);
    real -= 2 * u * e * imaginary;
    flipped = flipped != (real < 0 && (next < 0) != (imaginary < 0));
    imaginary = next;
    if (std::abs(real) > 1e40) {
      return 0;
    }
  }
  return (flipped ? -1.0 : 1.0) / std::sqrt(Complex(real, imaginary));
}

/// How far the mass, summed from the start, must reach to be `level`; in cells, interpolated.
double cells_to_reach(const Vector& probabilities, double level) {
  Index cell = 0;
  for (; probabilities[cell] < level; ++cell) {
    level -= probabilities[cell];
  }
  return static_cast<double>(cell) - 0.5 + (level / probabilities[cell]);
}

/// Gram and Schmidt's method, on the column that is worst served, until all are to rounding.
void factorize(Matrix rest, TiltedLaws& laws) {
  const Eigen::ArrayXd sizes = rest.colwise().norm().array().max(1e-300);
  const Index most = std::min(rest.rows(), rest.cols());
  laws.shapes.resize(rest.rows(), most);
  laws.amounts.resize(rest.cols(), most);
  Index rank = 0;
  for (Index worst = 0;
       rank < most && (rest.colwise().norm().transpose().array() / sizes).maxCoeff(&worst) > 1e-12;
       ++rank) {
    laws.shapes.col(rank) = rest.col(worst).normalized();
    laws.amounts.col(rank) = rest.transpose() * laws.shapes.col(rank);
    rest.noalias() -= laws.shapes.col(rank) * laws.amounts.col(rank).transpose();
  }
  laws.shapes.conservativeResize(Eigen::NoChange, rank);
  laws.amounts.conservativeResize(Eigen::NoChange, rank);
}

} // namespace

ResidualLaw::ResidualLaw(const Vector& eigenvalues)
    : trace_(eigenvalues.sum()), twice_risk_((2 * eigenvalues.squaredNorm()) + (trace_ * trace_)),
      transform_((grid_points / 2) + 1), node_of_(grid_points, -1) {
  const double reach =
      (8 * std::numbers::sqrt2 * eigenvalues.norm()) + (48 * eigenvalues.lpNorm<Eigen::Infinity>());
  const double spacing = 2 * reach / grid_points;
  grid_ = Vector::LinSpaced(grid_points, trace_ - reach, trace_ + reach - spacing);
  for (Index j = 0; j < transform_.size(); ++j) {
    const double u = std::numbers::pi * static_cast<double>(j) / reach;
    // A blur of two cells damps the ringing of the law's kinks.
    transform_[j] = characteristic(eigenvalues, u) *
                    std::exp(Complex(-2 * u * u * spacing * spacing, u * grid_[0]));
  }
}

ResidualLaw::ResidualLaw(const Vector& eigenvalues, Index samples) : ResidualLaw(eigenvalues) {
  const Vector plain = probabilities(0);
  const double level = std::clamp(1 / static_cast<double>(samples), 1e-13, 0.25);
  const double low = cells_to_reach(plain, level);
  const double high = grid_points - 1 - cells_to_reach(plain.reverse(), level);
  const auto first = static_cast<Index>(std::floor(low));
  const auto last = static_cast<Index>(std::ceil(high));
  nodes_ = grid_.segment(first, last - first + 1);
  nodes_[0] = grid_[0] + (low * (grid_[1] - grid_[0]));
  nodes_[last - first] = grid_[0] + (high * (grid_[1] - grid_[0]));
  for (Index point = 0; point < grid_points; ++point) {
    node_of_[point] = std::clamp(point, first, last) - first;
  }
}

ResidualLaw::ResidualLaw(const Vector& eigenvalues, const Vector& residuals)
    : ResidualLaw(eigenvalues) {
  Vector shares = Vector::Zero(grid_points);
  for (const double residual : residuals) {
    const double place =
        std::clamp((residual - grid_[0]) / (grid_[1] - grid_[0]), 0.0, grid_points - 1.001);
    const double beyond = place - std::floor(place);
    shares.segment<2>(static_cast<Index>(place)) += Eigen::Vector2d(1 - beyond, beyond);
  }
  likelihoods_ = shares.cwiseQuotient(probabilities(0).cwiseMax(1e-14)) / residuals.size();
  std::vector<Index> occupied;
  for (Index point = 0; point < grid_points; ++point) {
    if (shares[point] > 0) {
      node_of_[point] = std::ssize(occupied);
      occupied.push_back(point);
    }
  }
  nodes_ = grid_(occupied);
}

void ResidualLaw::make_gaussian() {
  nodes_ = Vector::Zero(1);
  std::ranges::fill(node_of_, 0);
}

// The weighting adds e times a chi-squared variable with two degrees of freedom.
Vector ResidualLaw::probabilities(double tilt) const {
  thread_local Eigen::FFT<double> fft;
  const double rate = 4 * std::numbers::pi * tilt / (grid_points * (grid_[1] - grid_[0]));
  Eigen::VectorXcd tilted(transform_.size());
  for (Index j = 0; j < tilted.size(); ++j) {
    const double y = rate * static_cast<double>(j);
    const Complex x = transform_[j] / (1 + (y * y));
    tilted[j] = {x.real() + (y * x.imag()), x.imag() - (y * x.real())};
  }
  Vector values(grid_points);
  fft.inv(values.data(), tilted.data(), grid_points);
  return values.cwiseMax(0);
}

TiltedLaws ResidualLaw::tilted(const Vector& tilts) const {
  const bool quenched = likelihoods_.size() > 0;
  TiltedLaws laws{Vector(tilts.size())};
  Matrix on_nodes = Matrix::Zero(nodes_.size(), tilts.size());
  for (Index i = 0; i < tilts.size(); ++i) {
    const double e = tilts[i];
    const Vector shares =
        quenched ? Vector(probabilities(e).cwiseProduct(likelihoods_)) : probabilities(e);
    Vector weights = shares.cwiseProduct(grid_.cwiseAbs2());
    laws.means[i] = quenched ? shares.dot(grid_) : trace_ + (2 * e);
    if (!quenched) {
      weights *= (twice_risk_ + (4 * trace_ * e) + (8 * e * e)) / weights.sum();
    }
    for (Index point = 0; point < grid_points; ++point) {
      if (node_of_[point] >= 0) {
        on_nodes(node_of_[point], i) += weights[point];
      }
    }
  }
  factorize(std::move(on_nodes), laws);
  return laws;
}

} // namespace bbpflow::detail
