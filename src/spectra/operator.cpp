#include "bbpflow/spectra/operator.hpp"

#include "core/random.hpp"
#include "core/singular_system.hpp"
#include "model/shape.hpp"

#include <Spectra/SymEigsSolver.h>

#include <numeric>

namespace bbpflow {
namespace {

using detail::Eigenpairs;
using detail::require;

// Norms here must not overflow, and Eigen 3.4's stableNorm breaks under our pinned alignment.

constexpr Index largest_exact = 256;

Vector product(const SymmetricOperator& matrix, const Vector& x) {
  Vector y = matrix.apply(x);
  require(y.size() == matrix.size && y.allFinite(), "operator",
          "must give {} finite numbers in a product", matrix.size);
  return y;
}

void validate(const SymmetricOperator& matrix, Index vectors) {
  require(matrix.size >= 1 && matrix.size <= 4'000'000'000 && matrix.apply != nullptr, "operator",
          "needs a product and from 1 to 4e9 rows, but has {}", matrix.size);
  detail::require_memory(detail::matrix_bytes(matrix.size, vectors), "ask for fewer eigenpairs");
}

Vector random_vector(Index size, std::uint64_t seed, Index number) {
  const auto backend = detail::make_cpu_backend<double>();
  const auto row = backend->allocate(1, size);
  backend->fill_normal(row, {seed, 0, detail::Purpose::lanczos, static_cast<std::uint32_t>(number)},
                       {});
  return backend->download(row).transpose();
}

Vector random_signs(Index size, std::uint64_t seed, Index number) {
  return random_vector(size, seed, number).unaryExpr([](double x) {
    return std::copysign(1.0, x);
  });
}

Matrix dense(const SymmetricOperator& matrix) {
  validate(matrix, 6 * matrix.size);
  Matrix whole(matrix.size, matrix.size);
  for (Index j = 0; j < matrix.size; ++j) {
    whole.col(j) = product(matrix, Vector::Unit(matrix.size, j));
  }
  require(whole.isApprox(whole.transpose(), 1e-4), "operator", "is not symmetric");
  return (whole + whole.transpose()) / 2;
}

/// Lanczos' recurrence with three vectors. Lost orthogonality repeats Ritz values, but their
/// weights still sum to the right one.
class Recurrence {
public:
  Recurrence(const SymmetricOperator& matrix, const Vector& start)
      : matrix_(matrix), current_(start.normalized()), previous_(Vector::Zero(start.size())) {}

  /// False once the Krylov space is invariant.
  bool advance(Index steps) {
    for (Index step = 0; step < steps; ++step) {
      Vector next = product(matrix_, current_);
      const double size = next.blueNorm();
      next -= (couplings_.empty() ? 0 : couplings_.back()) * previous_;
      next -= diagonal_.emplace_back(current_.dot(next)) * current_;
      if (couplings_.emplace_back(next.blueNorm()) <= 1e-12 * size) {
        return false;
      }
      previous_ = std::exchange(current_, next / couplings_.back());
    }
    return true;
  }

  [[nodiscard]] Eigenpairs ritz_pairs() const {
    const Index steps = std::ssize(diagonal_);
    Matrix tridiagonal = Eigen::Map<const Vector>(diagonal_.data(), steps).asDiagonal();
    for (Index i = 1; i < steps; ++i) {
      tridiagonal(i, i - 1) = tridiagonal(i - 1, i) = couplings_[i - 1];
    }
    return detail::symmetric_eigenpairs(tridiagonal);
  }

private:
  const SymmetricOperator& matrix_;
  Vector current_;
  Vector previous_;
  std::vector<double> diagonal_;
  std::vector<double> couplings_;
};

/// Whether an eigenvalue reaches `level`. It says no once Kuczynski and Wozniakowski's bound (1992)
/// puts the chance of an oversight below 1e-4, or after 400 steps.
bool reaches(const SymmetricOperator& matrix, const Vector& start, double level) {
  const double exponent = std::log(1.648e4 * std::sqrt(matrix.size));
  Recurrence recurrence(matrix, start);
  for (Index steps = 0; steps < 400;) {
    const Index more = std::max<Index>(4, steps / 8);
    const bool is_open = recurrence.advance(more);
    steps += more;
    const Vector values = recurrence.ritz_pairs().values;
    if (values[0] >= level) {
      return true;
    }
    const double shortfall = (level - values[0]) / (level - values.minCoeff());
    if (!is_open || std::sqrt(shortfall) * static_cast<double>((2 * steps) - 1) > exponent) {
      break;
    }
  }
  return false;
}

struct SpectraOperator {
  using Scalar = double;

  const SymmetricOperator& matrix;

  [[nodiscard]] Index rows() const { return matrix.size; }
  [[nodiscard]] Index cols() const { return matrix.size; }
  void perform_op(const double* x, double* y) const {
    Eigen::Map<Vector>(y, rows()) = matrix.apply(Eigen::Map<const Vector>(x, rows()));
  }
};

Index subspace_size(Index count) {
  return (2 * count) + 30;
}

Eigenpairs largest_by_lanczos(const SymmetricOperator& matrix, const Vector& start, Index count,
                              double tolerance) {
  SpectraOperator wrapped{matrix};
  Spectra::SymEigsSolver<SpectraOperator> solver(wrapped, count, subspace_size(count));
  solver.init(start.data());
  const Index converged = solver.compute(Spectra::SortRule::LargestAlge, 1000, tolerance);
  if (converged < count) {
    throw ComputationFailed(fmt::format("Lanczos' method found {} of {} eigenpairs; raise the "
                                        "tolerance, and check that the operator "
                                        "is symmetric",
                                        converged, count));
  }
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Eigenpairs largest_of(const Eigenpairs& a, const Eigenpairs& b) {
  Eigenpairs best = a;
  for (Index i = 0, j = 0; i + j < a.values.size();) {
    const bool from_a = a.values[i] >= b.values[j];
    best.values[i + j] = from_a ? a.values[i] : b.values[j];
    best.vectors.col(i + j) = from_a ? a.vectors.col(i) : b.vectors.col(j);
    ++(from_a ? i : j);
  }
  return best;
}

/// A Krylov space holds one copy of each eigenvalue. So it looks again beside what it has found,
/// for as long as a copy could push the last of those out.
Eigenpairs largest_with_copies(const SymmetricOperator& matrix, const Vector& start,
                               const EigenpairOptions& options) {
  Eigenpairs found = largest_by_lanczos(matrix, start, options.count, options.tolerance);
  const auto beside = [&](const Vector& x) -> Vector {
    return x - found.vectors * (found.vectors.transpose() * x);
  };
  const SymmetricOperator rest{matrix.size,
                               [&](const Vector& x) { return beside(matrix.apply(beside(x))); }};
  for (Index round = 1; round < options.count && !options.distinct; ++round) {
    const double last = found.values[options.count - 1];
    const double margin = 10 * options.tolerance * last;
    const Index above = (found.values.array() > last + (2 * margin)).count();
    const Vector fresh = beside(random_vector(matrix.size, options.seed, round));
    if (above == 0 || !reaches(rest, fresh, found.values[above - 1] - margin)) {
      break;
    }
    found = largest_of(found, largest_by_lanczos(rest, fresh, options.count, options.tolerance));
  }
  return found;
}

} // namespace

Result<EigenpairSet> extreme_eigenpairs(const SymmetricOperator& matrix,
                                        const EigenpairOptions& options) {
  detail::require_between("count", options.count, 1, std::max<Index>(1, matrix.size));
  detail::require_between("tolerance", options.tolerance, 1e-14, 0.1);
  validate(matrix, 3 * subspace_size(options.count));
  require(options.start.size() == 0 ||
              (options.start.size() == matrix.size && options.start.allFinite()),
          "start", "must be empty or have {} finite entries", matrix.size);
  const double sign = options.end == EigenpairOptions::End::largest ? 1 : -1;
  if (4 * subspace_size(options.count) > matrix.size) {
    const auto [values, vectors] = detail::symmetric_eigenpairs(sign * dense(matrix));
    return {{sign * values.head(options.count), vectors.leftCols(options.count), matrix.size}, {}};
  }

  Vector start = random_vector(matrix.size, options.seed, 0).normalized();
  const double typical = product(matrix, start).blueNorm();
  if (typical == 0) {
    return {{Vector::Zero(options.count), Matrix::Identity(matrix.size, options.count), 1}, {}};
  }
  if (options.start.size() > 0) {
    start = options.start.normalized() + 0.1 * start; // the guess may miss an eigenvector
  }
  // The shift keeps the wanted values positive, away from zero, and above those deflated.
  constexpr double shift = 3;
  Index products = 1;
  const SymmetricOperator shifted{matrix.size, [&](const Vector& x) -> Vector {
                                    ++products;
                                    return sign / typical * product(matrix, x) + shift * x;
                                  }};
  try {
    auto [values, vectors] = largest_with_copies(shifted, start, options);
    return {{sign * typical * (values.array() - shift), std::move(vectors), products}, {}};
  } catch (const ComputationFailed& failure) {
    return {{.products = products}, {Status::Code::stalled, failure.what()}};
  }
}

Estimate estimate_trace(const SymmetricOperator& matrix, const StochasticOptions& options) {
  detail::require_between("deflation", options.deflation, 0, largest_exact);
  validate(matrix, 4 + options.deflation);
  detail::require_between("probes", options.probes, 1, 1'000'000'000);
  if (matrix.size <= largest_exact) {
    return {dense(matrix).trace(), 0};
  }
  Matrix basis(matrix.size, options.deflation);
  Index found = 0;
  const auto beside = [&](const Vector& x) -> Vector {
    return x - basis.leftCols(found) * (basis.leftCols(found).transpose() * x);
  };
  double inside = 0;
  for (Vector next = random_vector(matrix.size, options.seed, options.probes);
       found < options.deflation; ++found) {
    const Vector fresh = beside(beside(next));
    if (fresh.blueNorm() <= 1e-8 * next.blueNorm()) {
      break;
    }
    basis.col(found) = fresh / fresh.blueNorm();
    next = product(matrix, basis.col(found));
    inside += next.dot(basis.col(found));
  }
  RunningMean mean;
  for (Index probe = 0; probe < options.probes; ++probe) {
    const Vector signs = beside(random_signs(matrix.size, options.seed, probe));
    mean.add(inside + signs.dot(product(matrix, signs)));
  }
  return mean.estimate();
}

SpectralMeasure lanczos_density(const SymmetricOperator& matrix, const StochasticOptions& options) {
  validate(matrix, 6);
  detail::require_between("probes", options.probes, 1, 100'000);
  detail::require_between("steps", options.steps, 1, 2000);
  if (matrix.size <= largest_exact) {
    return {detail::symmetric_eigenpairs(dense(matrix)).values.reverse(),
            Vector::Constant(matrix.size, 1 / static_cast<double>(matrix.size))};
  }
  std::vector<std::pair<double, double>> points;
  for (Index probe = 0; probe < options.probes; ++probe) {
    Recurrence recurrence(matrix, random_signs(matrix.size, options.seed, probe));
    recurrence.advance(options.steps);
    const auto [values, vectors] = recurrence.ritz_pairs();
    for (Index j = 0; j < values.size(); ++j) {
      points.emplace_back(values[j],
                          vectors(0, j) * vectors(0, j) / static_cast<double>(options.probes));
    }
  }
  return SpectralMeasure::of(std::move(points));
}

double SpectralMeasure::smoothed(double x, double deviation) const {
  detail::require_positive("deviation", deviation);
  const Vector bumps = (-((values.array() - x) / deviation).square() / 2).exp();
  return bumps.dot(weights) / (deviation * std::sqrt(2 * std::numbers::pi));
}

SpectralMeasure SpectralMeasure::of(std::vector<std::pair<double, double>> points) {
  std::ranges::sort(points);
  SpectralMeasure measure{Vector(points.size()), Vector(points.size())};
  for (Index j = 0; j < std::ssize(points); ++j) {
    std::tie(measure.values[j], measure.weights[j]) = points[j];
  }
  return measure;
}

} // namespace bbpflow
