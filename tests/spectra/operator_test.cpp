#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;
using End = EigenpairOptions::End;

namespace {

/// With these eigenvalues, in the basis of a random reflection.
SymmetricOperator with_eigenvalues(const Vector& values) {
  const Vector normal = Random().normal(values.size(), 1).normalized();
  const auto reflect = [=](const Vector& x) -> Vector { return x - 2 * normal.dot(x) * normal; };
  return {values.size(), [=](const Vector& x) { return reflect(values.cwiseProduct(reflect(x))); }};
}

} // namespace

TEST_SUITE_BEGIN("spectra");

TEST_CASE("Lanczos finds every copy of a repeated extreme eigenvalue, at any scale") {
  for (const double scale : {1e-30, 1.0, 1e30}) {
    Vector values = Vector::LinSpaced(2000, -1, 1);
    values.head(7) << 3, 3, 3, 2, 2, -5, -5;
    const SymmetricOperator matrix = with_eigenvalues(scale * values);
    for (const auto& [end, expected] :
         {std::pair{End::largest, list({3, 3, 3, 2})}, {End::smallest, list({-5, -5})}}) {
      const Index count = expected.size();
      const EigenpairSet found =
          extreme_eigenpairs(matrix, {.end = end, .count = count, .seed = seed()}).value();
      CHECK(distance(found.values / scale, expected) < 1e-9);
      CHECK(distance(product(found.vectors.transpose(), found.vectors),
                     Matrix::Identity(count, count)) < 1e-8);
      CHECK(distance(matrix.apply(found.vectors.col(1)) / scale,
                     expected[1] * found.vectors.col(1)) < 1e-8);
      CHECK(found.products < 1000);
    }
  }
}

TEST_CASE("Lanczos bears operators with few distinct eigenvalues") {
  for (const Vector& top : {list({0, 0, 0}), list({1, 1, 1}), list({4, 0, 0}), list({2, 2, 0})}) {
    Vector values = Vector::Constant(500, top[2]);
    values.head(3) = top;
    CHECK(distance(extreme_eigenpairs(with_eigenvalues(values), {.count = 3, .seed = seed()})
                       .value()
                       .values,
                   top) < 1e-9);
  }
}

TEST_CASE("a small operator, or most of a large one, gets the dense answer") {
  const SymmetricOperator small = with_eigenvalues(list({-3, 1, 2}));
  CHECK(distance(extreme_eigenpairs(small).value().values, list({2})) < 1e-14);
  CHECK(estimate_trace(small).value == doctest::Approx(0));
  const SpectralMeasure measure = lanczos_density(small);
  CHECK(distance(measure.values, list({-3, 1, 2})) < 1e-14);
  CHECK(distance(measure.weights, Vector::Constant(3, 1.0 / 3)) < 1e-14);
  const Vector many = Vector::LinSpaced(150, 9, -1);
  CHECK(distance(extreme_eigenpairs(with_eigenvalues(many), {.count = 150}).value().values, many) <
        1e-12);
  CHECK_REFUSED(extreme_eigenpairs(small, {.count = 4}), "count");
  CHECK_REFUSED(extreme_eigenpairs({500, [](const Vector& x) -> Vector { return x / 0.0; }}),
                "finite");
}

TEST_CASE("the stochastic trace and density have the operator's moments") {
  const Vector values = Vector::LinSpaced(300, -1, 2).array().cube();
  const Matrix basis = Random().orthonormal(300, 300);
  const SymmetricOperator matrix{300, [&](const Vector& x) -> Vector {
                                   return basis * values.cwiseProduct(basis.transpose() * x);
                                 }};
  const StochasticOptions options{.probes = 30, .steps = 6, .seed = seed()};
  const Estimate trace = estimate_trace(matrix, options);
  CHECK(std::abs(trace.value - values.sum()) < 5 * trace.standard_error.value());
  const auto [points, weights] = lanczos_density(matrix, options);
  for (const int power : {0, 1, 2, 3}) {
    // A probe's variance is at most twice the sum of the squared values.
    const double error = std::sqrt(2 * values.array().pow(2 * power).sum() / 30) / 300;
    CHECK(std::abs(weights.dot(points.array().pow(power).matrix()) -
                   values.array().pow(power).mean()) < 5 * error);
  }
}
