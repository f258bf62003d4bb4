#include "support/reference.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/SVD>

#include <cstdlib>
#include <string>

namespace bbpflow::test {
namespace {

using Svd = Eigen::JacobiSVD<Matrix, Eigen::HouseholderQRPreconditioner>;
constexpr int thin = Eigen::ComputeThinU | Eigen::ComputeThinV;

} // namespace

std::uint64_t seed() {
  const char* text = std::getenv("BBPFLOW_TEST_SEED");
  return text != nullptr ? std::stoull(text) : 1;
}

Matrix Random::normal(Index rows, Index cols) {
  std::normal_distribution<double> standard;
  return Matrix::NullaryExpr(rows, cols, [&] { return standard(engine_); });
}

Matrix Random::orthonormal(Index rows, Index cols) {
  return muon(normal(rows, cols), 0);
}

Matrix Random::with_values(Index rows, Index cols, const Vector& values) {
  const Matrix left = orthonormal(rows, values.size()) * values.asDiagonal();
  return product(left, orthonormal(cols, values.size()).transpose());
}

Index Random::between(Index low, Index high) {
  return std::uniform_int_distribution<Index>(low, high)(engine_);
}

double Random::uniform(double low, double high) {
  return std::uniform_real_distribution<double>(low, high)(engine_);
}

Vector list(const std::vector<double>& values) {
  return Eigen::Map<const Vector>(values.data(), std::ssize(values));
}

double distance(const Matrix& a, const Matrix& b) {
  if (a.rows() != b.rows() || a.cols() != b.cols() || a.hasNaN() || b.hasNaN()) {
    return HUGE_VAL;
  }
  return a.size() == 0 ? 0 : (a - b).cwiseAbs().maxCoeff();
}

Matrix product(const Matrix& a, const Matrix& b) {
  return a * b;
}

Matrix inverse(const Matrix& a) {
  return a.inverse();
}

Eigensystem eigensystem(const Matrix& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
  return {solver.eigenvalues().reverse(), solver.eigenvectors().rowwise().reverse()};
}

Vector singular_values(const Matrix& a) {
  return Svd(a).singularValues();
}

Matrix map_values(const Matrix& a, const std::function<double(double)>& map, double cut) {
  const Svd svd(a, thin);
  const Vector mapped = svd.singularValues().unaryExpr(
      [&](double value) { return value > cut * a.norm() ? map(value) : 0.0; });
  return product(svd.matrixU() * mapped.asDiagonal(), svd.matrixV().transpose());
}

Matrix muon(const Matrix& a, double exponent, double eps) {
  return map_values(
      a, [&](double value) { return value * std::pow(std::hypot(value, eps), exponent - 1); });
}

Matrix DenseModel::error(const Matrix& weights) const {
  return product(weights, weights.transpose()) / static_cast<double>(weights.cols()) -
         product(directions * strengths.asDiagonal(), directions.transpose());
}

double DenseModel::risk(const Matrix& weights) const {
  const Matrix e = error(weights);
  return e.squaredNorm() + (e.trace() * e.trace() / 2);
}

Matrix DenseModel::gradient(const Matrix& weights) const {
  const Matrix e = error(weights);
  return 2.0 / static_cast<double>(weights.cols()) *
         (2 * product(e, weights) + e.trace() * weights);
}

Matrix DenseModel::batch_gradient(const Matrix& weights, const Matrix& inputs) const {
  const Vector residuals = inputs.cwiseProduct(product(error(weights), inputs)).colwise().sum();
  return 2.0 / static_cast<double>(weights.cols() * inputs.cols()) *
         product(inputs * residuals.asDiagonal(), product(inputs.transpose(), weights));
}

Matrix DenseModel::capture(const Matrix& weights) const {
  const Matrix seen = product(directions.transpose(), muon(weights, 0));
  return product(seen, seen.transpose());
}

Matrix jacobian(const std::function<Matrix(const Matrix&)>& function, const Matrix& at,
                double step) {
  Matrix derivative(at.size(), at.size());
  for (Index j = 0; j < at.size(); ++j) {
    Matrix change = Matrix::Zero(at.rows(), at.cols());
    change(j) = step;
    const Matrix difference = function(at + change) - function(at - change);
    derivative.col(j) = difference.reshaped() / (2 * step);
  }
  return derivative;
}

Matrix integrate(const std::function<Matrix(double, const Matrix&)>& slope, Matrix state,
                 double end, int steps) {
  const double h = end / steps;
  for (int step = 0; step < steps; ++step) {
    const double t = step * h;
    const Matrix k1 = slope(t, state);
    const Matrix k2 = slope(t + (h / 2), state + h / 2 * k1);
    const Matrix k3 = slope(t + (h / 2), state + h / 2 * k2);
    const Matrix k4 = slope(t + h, state + h * k3);
    state += h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
  }
  return state;
}

} // namespace bbpflow::test
