#include "core/singular_system.hpp"
#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

TEST_SUITE_BEGIN("core");

TEST_CASE("the eigensolver ends on a matrix that is not finite") {
  CHECK_THROWS_AS(detail::symmetric_eigenpairs(Matrix::Constant(5, 5, NAN)), ComputationFailed);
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

TEST_CASE("the top of an SVD is Jacobi's, at every size and conditioning") {
  Random random;
  for (const Index cols : {3, 16, 17, 64, 65, 66, 67, 100, 131}) {
    for (const double smallest : {0.1, 1e-6}) {
      CAPTURE(cols);
      const Vector values = Vector::LinSpaced(cols, 0, std::log(smallest)).array().exp();
      const Matrix left = random.orthonormal(cols + 5, cols);
      const Matrix a = product(1e-100 * left * values.asDiagonal(), random.orthonormal(cols, cols));
      const Index rows = random.between(0, cols / 2);
      const detail::ThinSvd top = detail::top_of_thin_svd(a, rows);
      CHECK(distance(1e100 * top.values.cwiseQuotient(values), Vector::Ones(cols)) < 1e-8);
      CHECK(distance(top.left.cwiseAbs(), left.topRows(rows).cwiseAbs()) < 1e-8);
    }
  }
}
