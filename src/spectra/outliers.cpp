#include "bbpflow/spectra/outliers.hpp"

#include "bbpflow/spectra/labels.hpp"
#include "core/bracket.hpp"
#include "core/require.hpp"
#include "core/singular_system.hpp"

#include <map>

namespace bbpflow {
namespace {

using Count = ReducedEquation::Count;

/// Every count serves all roots, so each search starts from the tightest bracket so far.
class RootSearch {
public:
  RootSearch(ReducedEquation& equation, double low, double high)
      : equation_(equation), least_size_(low * high > 0 ? 0 : high - low) {}

  const Count& at(double position) {
    auto found = counts_.find(position);
    if (found == counts_.end()) {
      found = counts_.emplace(position, equation_.count(position)).first;
    }
    return found->second;
  }

  /// The position of the root that has `rank` roots above it.
  double locate(Index rank) {
    const auto above = std::ranges::find_if(
        counts_, [&](const auto& entry) { return entry.second.total() <= rank; });
    return detail::bracket_root([&](double position) { return excess(at(position), rank); },
                                std::prev(above)->first, above->first, 1e-15, least_size_);
  }

  [[nodiscard]] bool coincide(double a, double b) const {
    return std::abs(a - b) <= 1e-11 * std::max(std::abs(a), least_size_);
  }

private:
  /// It has the sign of total - rank everywhere, and is smooth near the root.
  static double excess(const Count& count, Index rank) {
    const Index entry = rank - count.offset;
    if (entry < 0 || entry >= count.excess.size()) {
      return std::copysign(1 + count.excess.lpNorm<Eigen::Infinity>(), entry < 0 ? 1 : -1);
    }
    return std::abs(count.excess[entry]) <= count.noise ? 0 : count.excess[entry];
  }

  ReducedEquation& equation_;
  double least_size_;
  std::map<double, Count> counts_;
};

} // namespace

Matrix MatrixEquation::matrix(double z) const {
  Matrix matrix = matrix_(z);
  detail::require_finite("K", matrix);
  detail::require(matrix.size() > 0 && matrix.rows() == matrix.cols() &&
                      matrix.isApprox(matrix.transpose(), 1e-9),
                  "K", "must be square and symmetric, but is not at z = {}", z);
  return matrix;
}

Count MatrixEquation::count(double z) {
  return {.value = z, .excess = detail::symmetric_eigenpairs(matrix(z)).values.array() - z};
}

ReducedEquation::NullSpace MatrixEquation::null_space(double z, Index first, Index size) {
  const Matrix vectors = detail::symmetric_eigenpairs(matrix(z)).vectors.middleCols(first, size);
  const Matrix slope = derivative_(z);
  detail::require(slope.rows() == vectors.rows() && slope.cols() == vectors.rows() &&
                      slope.allFinite(),
                  "K'", "must be finite and have the shape of K, but does not at z = {}", z);
  return {vectors, vectors.transpose() * (vectors - slope * vectors)};
}

std::vector<Root> find_roots(ReducedEquation& equation, double low, double high) {
  detail::require(low <= high && std::isfinite(high - low), "low",
                  "must be finite and at most high, but they are {} and {}", low, high);
  RootSearch search(equation, low, high);
  const Index first = search.at(high).total();
  const Index last = search.at(low).total();
  if (first > last) {
    throw ComputationFailed("K rises with z, or has a pole in the gap");
  }
  std::vector<double> positions;
  for (Index rank = first; rank < last; ++rank) {
    positions.push_back(search.locate(rank));
  }

  // Roots too close to tell apart share one K, so that their vectors stay orthogonal.
  std::vector<Root> roots;
  for (Index i = 0, size = 1; i < last - first; i += size, size = 1) {
    while (i + size < last - first && search.coincide(positions[i], positions[i + size])) {
      ++size;
    }
    const Count& count = search.at(positions[i]);
    const Index entry = first + i - count.offset;
    if (entry < 0 || entry + size > count.excess.size()) {
      throw ComputationFailed(fmt::format("the root at {} lies on a pole", count.value));
    }
    const auto [vectors, products] = equation.null_space(positions[i], entry, size);
    const auto lengths = detail::symmetric_eigenpairs(products);
    if (!(lengths.values[size - 1] > 0)) {
      throw ComputationFailed(fmt::format("K rises with z at {}", count.value));
    }
    for (Index j = 0; j < size; ++j) {
      roots.push_back(
          {count.value, vectors * lengths.vectors.col(j) / std::sqrt(lengths.values[j])});
    }
  }
  return roots;
}

Spectrum outlier_spectrum(MatrixEquation equation, const MatrixRef& teacher, double threshold) {
  detail::require_positive("threshold", threshold);
  const auto [values, vectors] = detail::symmetric_eigenpairs(equation.matrix(threshold));
  detail::require(teacher.rows() == values.size(), "teacher", "has {} rows, but K has {}",
                  teacher.rows(), values.size());
  Spectrum spectrum{.threshold = threshold};
  // K falls, so no root lies beyond its largest eigenvalue here.
  for (const Root& root : find_roots(equation, threshold, 2 * std::max(threshold, values[0]))) {
    spectrum.outliers.push_back({.value = root.value,
                                 .residue = root.vector.squaredNorm(),
                                 .teacher_mass = (teacher.transpose() * root.vector).cwiseAbs2()});
  }
  label_outliers(values, (teacher.transpose() * vectors).cwiseAbs2(), spectrum);
  return spectrum;
}

} // namespace bbpflow
