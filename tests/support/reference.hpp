// Slow, plain readings of the definitions, which share no code with the library.
#pragma once

#include "bbpflow/core/matrix.hpp"

#include <cstdint>
#include <functional>
#include <random>
#include <vector>

namespace bbpflow::test {

/// 1, or BBPFLOW_TEST_SEED. Every test should pass on any seed.
std::uint64_t seed();

class Random {
public:
  Random() : engine_(seed()) {}

  Matrix normal(Index rows, Index cols);
  Matrix orthonormal(Index rows, Index cols);
  /// With these singular values and random singular vectors.
  Matrix with_values(Index rows, Index cols, const Vector& values);
  Index between(Index low, Index high);
  double uniform(double low, double high);

private:
  std::mt19937_64 engine_;
};

Vector list(const std::vector<double>& values);
/// The largest entry of |a - b|; infinite if the shapes differ or an entry is NaN.
double distance(const Matrix& a, const Matrix& b);
Matrix product(const Matrix& a, const Matrix& b);
Matrix inverse(const Matrix& a);

struct Eigensystem {
  Vector values; ///< descending
  Matrix vectors;
};
Eigensystem eigensystem(const Matrix& symmetric);
Vector singular_values(const Matrix& a);
/// U map(S) V^T, by Jacobi's SVD. Values at or below `cut` times |a|_F go to zero.
Matrix map_values(const Matrix& a, const std::function<double(double)>& map, double cut = 1e-14);
/// The Muon map (4.2).
Matrix muon(const Matrix& a, double exponent, double eps = 0);

/// The model on whole d x P weights.
struct DenseModel {
  Matrix directions;
  Vector strengths;

  [[nodiscard]] Matrix error(const Matrix& weights) const;
  [[nodiscard]] double risk(const Matrix& weights) const;
  [[nodiscard]] Matrix gradient(const Matrix& weights) const;
  /// (2.4), with one sample in each column.
  [[nodiscard]] Matrix batch_gradient(const Matrix& weights, const Matrix& inputs) const;
  [[nodiscard]] Matrix capture(const Matrix& weights) const;
};

/// The derivative of a matrix function, by central differences, with matrices read column by
/// column.
Matrix jacobian(const std::function<Matrix(const Matrix&)>& function, const Matrix& at,
                double step);

/// Classical Runge-Kutta with equal steps.
Matrix integrate(const std::function<Matrix(double, const Matrix&)>& slope, Matrix state,
                 double end, int steps);

} // namespace bbpflow::test
