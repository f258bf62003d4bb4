#include "core/backend.hpp"
#include "core/singular_system.hpp"
#include "support/testing.hpp"

#include <limits>

using namespace bbpflow;
using namespace bbpflow::test;
using detail::Backend;
using detail::Buffer;

namespace {

template <class Scalar>
Buffer<Scalar> uploaded(Backend<Scalar>& backend, const Matrix& matrix) {
  Buffer<Scalar> buffer = backend.allocate(matrix.rows(), matrix.cols());
  backend.upload(matrix, buffer);
  return buffer;
}

/// The rounding unit of the coarser of the back end and the reference.
template <class Scalar>
constexpr double unit = sizeof(Scalar) == 4 ? 1.2e-7 : 2.3e-16;

template <class Scalar>
Eigensystem solved(const Matrix& symmetric, int threads) {
  const auto backend = detail::make_cpu_backend<Scalar>(threads);
  const auto buffer = uploaded(*backend, symmetric);
  std::vector<Scalar> values(symmetric.rows());
  backend->eigensolve(buffer, values);
  return {list({values.begin(), values.end()}), backend->download(buffer).transpose()};
}

} // namespace

TEST_SUITE_BEGIN("core");

TEST_CASE_TEMPLATE("products match Eigen's, on any threads, and stay inside their view", Scalar,
                   float, double, long double) {
  Random random;
  const std::vector<Index> sizes{1, 2, 7, 8, 9, 23, 33, 50, 129, 257, 300};
  const auto size = [&] { return sizes[random.between(0, sizeof(Scalar) > 8 ? 7 : 10)]; };
  for (int trial = 0; trial < 80; ++trial) {
    const bool transpose = trial % 2 == 0;
    const bool symmetric = trial % 4 == 0;
    const Index rows = size();
    const Index depth = size();
    const Index cols = symmetric ? rows : size();
    CAPTURE(rows);
    CAPTURE(depth);
    CAPTURE(cols);
    const Matrix a = random.normal(rows, depth);
    const Matrix b = symmetric ? Matrix(a.transpose()) : random.normal(depth, cols);
    const Scalar beta = trial % 3 == 0 ? 0 : 2;
    // The result is a window in a wider matrix, and holds NaN if it is not to be read.
    Matrix before = Matrix::Constant(rows, cols + 5, 3);
    before.middleCols(2, cols).setConstant(beta == 0 ? NAN : 1);
    Matrix expected = before;
    expected.middleCols(2, cols) = product(a, b).array() / 2 + static_cast<double>(beta);

    std::vector<Matrix> results;
    for (const int threads : {1, 3}) {
      const auto backend = detail::make_cpu_backend<Scalar>(threads);
      const auto c = uploaded(*backend, before);
      backend->multiply(uploaded(*backend, transpose ? Matrix(a.transpose()) : a),
                        uploaded(*backend, b), c.col_range(2, cols),
                        {transpose, symmetric, 0.5, beta});
      results.push_back(backend->download(c));
    }
    CHECK(distance(results[0], expected) < 20 * unit<Scalar> * static_cast<double>(depth));
    CHECK(distance(results[0], results[1]) == 0);
  }
}

TEST_CASE_TEMPLATE("eigenpairs have small residuals, also in clusters and at extreme scales",
                   Scalar, float, double, long double) {
  Random random;
  for (const Index n : {1, 2, 3, 6, 8, 9, 17, 33, 72, 97, 130, 257}) {
    if (sizeof(Scalar) > 8 && n > 100) {
      continue;
    }
    const Matrix noise = random.normal(n, n);
    const Matrix basis = eigensystem(noise + noise.transpose()).vectors;
    const auto with_spectrum = [&](const std::function<double(double)>& value) {
      const Vector values = Vector::LinSpaced(n, 0, static_cast<double>(n - 1)).unaryExpr(value);
      return product(basis * values.asDiagonal(), basis.transpose());
    };
    Matrix wilkinson = Matrix::Zero(n, n);
    wilkinson.diagonal() = Vector::LinSpaced(n, -10, 10).cwiseAbs();
    wilkinson.diagonal(1).setOnes();
    wilkinson.diagonal(-1).setOnes();
    for (const Matrix& matrix :
         {Matrix(noise + noise.transpose()), Matrix(1e-30 * (noise + noise.transpose())),
          Matrix(Matrix::Zero(n, n)), Matrix(Matrix::Ones(n, n)), Matrix(Matrix::Identity(n, n)),
          wilkinson, with_spectrum([](double i) { return std::floor(i / 5); }),
          with_spectrum([](double i) { return 1 + (1e-13 * i); }),
          with_spectrum([](double i) { return std::pow(10, -i); })}) {
      CAPTURE(n);
      const auto [values, vectors] = solved<Scalar>(matrix, 1);
      const Vector expected = eigensystem(matrix).values;
      const double bound = 10 * unit<Scalar> * static_cast<double>(n);
      const double norm = expected.cwiseAbs().maxCoeff();
      CHECK(distance(values, expected) <= bound * norm);
      CHECK(distance(product(matrix, vectors), vectors * values.asDiagonal()) <= bound * norm);
      CHECK(distance(product(vectors.transpose(), vectors), Matrix::Identity(n, n)) <= bound);
      CHECK(distance(vectors, solved<Scalar>(matrix, 3).vectors) == 0);
    }
  }
}

TEST_CASE_TEMPLATE("the eigensolver ends on repeated values far above the entries", Scalar, float,
                   double) {
  Random random;
  for (int trial = 0; trial < 500; ++trial) {
    const Matrix basis = random.orthonormal(random.between(20, 72), random.between(2, 6));
    const Vector values = solved<Scalar>(product(basis, basis.transpose()), 1).values;
    CHECK((values.head(basis.cols()).array() - 1).abs().maxCoeff() < 100 * unit<Scalar>);
  }
}

TEST_CASE("the eigensolver ends on a matrix that is not finite") {
  CHECK_THROWS_AS(solved<double>(Matrix::Constant(5, 5, NAN), 1), ComputationFailed);
}

TEST_CASE_TEMPLATE("QR and Cholesky give one triangular factor", Scalar, float, double) {
  const Matrix a = Random().normal(90, 33);
  const auto backend = detail::make_cpu_backend<Scalar>();
  const auto by_qr = uploaded(*backend, a);
  const auto by_cholesky = uploaded(*backend, product(a.transpose(), a));
  backend->triangularize(by_qr);
  REQUIRE(backend->cholesky(by_cholesky));
  const Matrix r = backend->download(by_qr);
  CHECK(r.isUpperTriangular(0));
  CHECK(distance(r.topRows(33), backend->download(by_cholesky)) < 300 * unit<Scalar>);
  CHECK_FALSE(backend->cholesky(uploaded(*backend, -Matrix::Identity(3, 3))));
}

TEST_CASE("the SVD by Gram matrices resolves values over twelve decades") {
  Random random;
  const Vector values =
      Vector::LinSpaced(13, 0, -12).unaryExpr([](double x) { return std::pow(10, x); });
  for (const auto& [rows, cols] : {std::pair{40, 13}, {13, 40}, {30, 20}}) {
    const Matrix a = random.with_values(rows, cols, values);
    const detail::ThinSvd svd = detail::thin_svd(a);
    REQUIRE(svd.values.size() == 13);
    CHECK(((svd.values - values).cwiseAbs().array() <= 1e-15 + (1e-9 * values.array())).all());
    CHECK(distance(product(svd.left * svd.values.asDiagonal(), svd.right.transpose()), a) < 1e-12);
    CHECK(distance(product(svd.left.transpose(), svd.left), Matrix::Identity(13, 13)) < 1e-9);
    CHECK(distance(product(svd.right.transpose(), svd.right), Matrix::Identity(13, 13)) < 1e-9);
  }
}
