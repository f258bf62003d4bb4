#include "contract/device.hpp"
#include "model/matrix_filter.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

constexpr std::array<Index, 4> awkward_sizes{0, 1, 33, 257};

template <class Scalar>
Eigensystem solved(const std::shared_ptr<detail::Backend<Scalar>>& backend,
                   const Matrix& symmetric) {
  const auto buffer = uploaded(*backend, symmetric);
  std::vector<Scalar> values(symmetric.rows());
  backend->eigensolve(buffer, values);
  return {list({values.begin(), values.end()}), backend->download(buffer).transpose()};
}

} // namespace

TEST_SUITE_BEGIN("contract");

TEST_CASE_TEMPLATE("products match Eigen's, on any threads, and stay inside their view", Scalar,
                   float, double, long double) {
  Random random;
  const std::vector<Index> sizes{1, 2, 7, 8, 9, 23, 33, 50, 129, 257, 300};
  const auto size = [&] { return sizes[random.between(0, sizeof(Scalar) > 8 ? 7 : 10)]; };
  const std::array backends{make_backend<Scalar>(1), make_backend<Scalar>(3)};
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
    before.middleCols(3, cols).setConstant(beta == 0 ? NAN : 1);
    Matrix expected = before;
    expected.middleCols(3, cols) = product(a, b).array() / 2 + static_cast<double>(beta);

    std::vector<Matrix> results;
    for (const auto& backend : backends) {
      const auto c = uploaded(*backend, before);
      backend->multiply(uploaded(*backend, transpose ? Matrix(a.transpose()) : a),
                        uploaded(*backend, b), c.col_range(3, cols),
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
  const auto backend = make_backend<Scalar>();
  const auto threaded = make_backend<Scalar>(3);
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
      const auto [values, vectors] = solved(backend, matrix);
      const Vector expected = eigensystem(matrix).values;
      const double bound = 10 * unit<Scalar> * static_cast<double>(n);
      const double norm = expected.cwiseAbs().maxCoeff();
      CHECK(distance(values, expected) <= bound * norm);
      CHECK(distance(product(matrix, vectors), vectors * values.asDiagonal()) <= bound * norm);
      CHECK(distance(product(vectors.transpose(), vectors), Matrix::Identity(n, n)) <= bound);
      CHECK(distance(vectors, solved(threaded, matrix).vectors) == 0);
    }
  }
}

TEST_CASE_TEMPLATE("the eigensolver ends on repeated values far above the entries", Scalar, float,
                   double) {
  Random random;
  const auto backend = make_backend<Scalar>();
  for (int trial = 0; trial < 500; ++trial) {
    const Matrix basis = random.orthonormal(random.between(20, 72), random.between(2, 6));
    const Vector values = solved(backend, product(basis, basis.transpose())).values;
    CHECK((values.head(basis.cols()).array() - 1).abs().maxCoeff() < 100 * unit<Scalar>);
  }
}

TEST_CASE_TEMPLATE("QR and Cholesky give one triangular factor", Scalar, float, double) {
  Random random;
  const auto backend = make_backend<Scalar>();
  for (const auto& [rows, cols] : {std::pair{1, 1}, {257, 1}, {90, 33}, {600, 257}, {5, 33}}) {
    const Matrix a = random.normal(rows, cols);
    const Matrix gram = product(a.transpose(), a);
    const auto by_qr = uploaded(*backend, a);
    backend->triangularize(by_qr);
    const Matrix r = backend->download(by_qr);
    CHECK(r.isUpperTriangular(0));
    CHECK(r.diagonal().minCoeff() > 0);
    CHECK(distance(product(r.transpose(), r), gram) < 20 * unit<Scalar> * gram.maxCoeff());
    if (rows >= cols) {
      const auto by_cholesky = uploaded(*backend, gram);
      REQUIRE(backend->cholesky(by_cholesky));
      CHECK(distance(r.topRows(cols), backend->download(by_cholesky)) < 1000 * unit<Scalar>);
      const Vector pivots = r.diagonal().cwiseAbs2().cwiseQuotient(gram.diagonal());
      CHECK(relative_error(backend->smallest_pivot(by_cholesky), pivots.minCoeff()) < 1e-4);
    }
  }
  CHECK_FALSE(backend->cholesky(uploaded(*backend, -Matrix::Identity(3, 3))));
  CHECK(backend->smallest_pivot(backend->allocate(3, 3)) == 0);
}

TEST_CASE_TEMPLATE("entrywise operations and reductions match Eigen's", Scalar, float, double) {
  Random random;
  const auto backend = make_backend<Scalar>();
  const double tolerance = 100 * unit<Scalar>;
  for (const Index rows : awkward_sizes) {
    for (const Index cols : awkward_sizes) {
      const Matrix a = random.normal(rows, cols);
      const Matrix b = random.normal(rows, cols);
      const Vector weights = random.normal(rows, 1);
      const std::vector<Scalar> factors(weights.begin(), weights.end());
      const auto x = uploaded(*backend, a);
      const auto y = uploaded(*backend, Matrix::Constant(rows, cols, NAN));
      const auto turned = backend->allocate(cols, rows);
      const auto holds = [&](detail::View<Scalar> view, const Matrix& expected) {
        const Matrix found = backend->download(view);
        return found.size() == expected.size() && (found - expected).isZero(tolerance);
      };
      CHECK(holds(turned, Matrix::Zero(cols, rows)));
      backend->combine(2, uploaded(*backend, b), 0, y);
      backend->combine(-1, x, 0.5, y);
      CHECK(holds(y, b - a));
      backend->scale_rows(factors, y, 0, y);
      backend->transpose(y, turned);
      CHECK(holds(turned, (weights.asDiagonal() * (b - a)).transpose()));
      CHECK(std::abs(backend->squared_norm(x) - a.squaredNorm()) <= tolerance * a.squaredNorm());
      CHECK(std::abs(backend->largest_magnitude(x) - a.lpNorm<Eigen::Infinity>()) < tolerance);
    }
  }
  for (const double bad : {double{NAN}, -HUGE_VAL}) {
    Matrix a = random.normal(257, 33);
    a(random.between(0, 256), random.between(0, 32)) = bad;
    CHECK_FALSE(std::isfinite(backend->largest_magnitude(uploaded(*backend, a))));
  }
}

TEST_CASE_TEMPLATE("rows are weighted by their residuals", Scalar, float, double) {
  Random random;
  const auto backend = make_backend<Scalar>();
  for (const auto& [samples, width] : {std::pair{1, 257}, {33, 1}, {257, 33}}) {
    const Matrix hidden = random.normal(samples, width);
    const Matrix inputs = random.normal(3, samples);
    const Vector residuals = hidden.rowwise().squaredNorm() / width -
                             product(inputs.cwiseAbs2().transpose(), list({1, 0.5, 0}));
    const auto h = uploaded(*backend, hidden);
    backend->weight_by_residuals(h, uploaded(*backend, inputs), std::vector<Scalar>{1, 0.5},
                                 static_cast<Scalar>(width));
    CHECK(distance(backend->download(h), residuals.asDiagonal() * hidden) < 1000 * unit<Scalar>);
  }
}

TEST_CASE_TEMPLATE("random matrices hold the numbers at their addresses", Scalar, float, double) {
  constexpr int coordinates = detail::coordinates_per_address<Scalar>;
  const detail::Stream stream{seed() + (1ULL << 63U), 70'000, detail::Purpose::batch,
                              4'000'000'000};
  const auto backend = make_backend<Scalar>();
  std::vector<std::uint32_t> shuffled(300);
  std::ranges::generate(shuffled, std::minstd_rand(seed()));
  const auto expected = [&](Index rows, Index cols, detail::Samples samples) -> Matrix {
    return Matrix::NullaryExpr(rows, cols, [&](Index i, Index j) -> double {
      return detail::normals_at<Scalar>(stream, samples[j], i / coordinates)[i % coordinates];
    });
  };
  for (const auto& [rows, cols] : {std::pair{1, 1}, {33, 257}, {257, 33}}) {
    const auto x = backend->allocate(rows, cols);
    for (const detail::Samples samples : {detail::Samples{3'999'999'000}, {7, shuffled.data()}}) {
      backend->fill_normal(x, stream, samples);
      CHECK(distance(backend->download(x), expected(rows, cols, samples)) < 20 * unit<Scalar>);
    }
    Matrix factor = expected(rows, cols, {}).template triangularView<Eigen::Upper>();
    for (int i = 0; i < rows && rows <= cols; ++i) {
      factor(i, i) = detail::chi(stream, i, rows - i);
    }
    if (rows <= cols) {
      backend->fill_bartlett(x, stream, rows);
      CHECK(distance(backend->download(x), factor) < 100 * unit<Scalar>);
    }
  }
}

TEST_CASE_TEMPLATE("the filter maps rank one, and values from 1 to 1e-14, down to its rank cut",
                   Scalar, float, double) {
  constexpr double epsilon = std::numeric_limits<Scalar>::epsilon();
  const auto backend = make_backend<Scalar>();
  for (const Index rank : {0, 1, 15}) {
    Vector values =
        Vector::LinSpaced(20, 0, -19).unaryExpr([](double x) { return std::pow(10, x); });
    values.tail(20 - rank).setZero();
    const auto out = backend->allocate(60, 20);
    detail::MatrixFilter<Scalar> filter(*backend, PowerFilter{}, 20);
    for (const double a : {0.0, 0.5}) {
      REQUIRE(filter.apply(uploaded(*backend, Random().with_values(60, 20, values)), a, {}, out));
      const Vector found = singular_values(backend->download(out));
      for (Index j = 0; j < 20; ++j) {
        const double expected = values[j] > 16 * epsilon ? std::pow(values[j], a) : 0;
        // Rounding the input alone moves a value by epsilon.
        const double blur = expected > 0 ? expected * epsilon / values[j] : 0;
        CHECK(std::abs(found[j] - expected) < (sizeof(Scalar) == 4 ? 1e-3 : 1e-9) + blur);
      }
    }
  }
}
