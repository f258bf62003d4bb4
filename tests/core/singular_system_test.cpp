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
