#include "bbpflow/spectra/labels.hpp"

#include "core/require.hpp"

namespace bbpflow {
namespace {

constexpr Index nobody = -1;

/// The Hungarian method by shortest augmenting paths, for no more rows than columns. Returns the
/// row that each column takes in the assignment of greatest weight.
std::vector<Index> owners_of_columns(const MatrixRef& weight) {
  const Index cols = weight.cols();
  const Index root = cols; // a spare column that holds the row being placed
  std::vector<Index> owner(cols + 1, nobody);
  Vector row_price = Vector::Zero(weight.rows());
  Vector col_price = Vector::Zero(cols + 1);

  for (Index row = 0; row < weight.rows(); ++row) {
    Vector slack = Vector::Constant(cols + 1, HUGE_VAL);
    std::vector<Index> reached_from(cols + 1, root);
    std::vector<bool> in_tree(cols + 1, false);
    owner[root] = row;
    Index current = root;
    while (owner[current] != nobody) {
      in_tree[current] = true;
      const Index i = owner[current];
      Index nearest = root;
      for (Index j = 0; j < cols; ++j) {
        if (in_tree[j]) {
          continue;
        }
        const double cost = row_price[i] + col_price[j] - weight(i, j);
        if (cost < slack[j]) {
          slack[j] = cost;
          reached_from[j] = current;
        }
        nearest = slack[j] < slack[nearest] ? j : nearest;
      }
      const double change = slack[nearest];
      for (Index j = 0; j <= cols; ++j) {
        if (in_tree[j]) {
          row_price[owner[j]] -= change;
          col_price[j] += change;
        } else {
          slack[j] -= change;
        }
      }
      current = nearest;
    }
    for (; current != root; current = reached_from[current]) {
      owner[current] = owner[reached_from[current]];
    }
  }
  owner.pop_back();
  return owner;
}

} // namespace

double visibility_threshold(double edge, double mean, Index size) {
  return edge + ((edge - mean) * std::pow(static_cast<double>(size), -2.0 / 3));
}

std::vector<std::optional<Index>> assign_modes(const MatrixRef& mass) {
  detail::require_finite("mass", mass);
  constexpr double rounding = 1e-24; // the square of an eigenvector's error
  const bool transposed = mass.rows() > mass.cols();
  const auto owners = transposed ? owners_of_columns(mass.transpose()) : owners_of_columns(mass);
  std::vector<std::optional<Index>> assigned(mass.rows());
  for (Index j = 0; j < std::ssize(owners); ++j) {
    const Index mode = transposed ? j : owners[j];
    const Index vector = transposed ? owners[j] : j;
    if (owners[j] != nobody && mass(mode, vector) > rounding) {
      assigned[mode] = vector;
    }
  }
  return assigned;
}

void label_outliers(const Vector& values, const MatrixRef& mass, Spectrum& spectrum) {
  const auto assigned = assign_modes(mass);
  spectrum.margins = Vector::Constant(mass.rows(), -1);
  for (Index mode = 0; mode < mass.rows(); ++mode) {
    if (const auto j = assigned[mode]) {
      spectrum.margins[mode] = (values[*j] - spectrum.threshold) / spectrum.threshold;
      if (spectrum.margins[mode] > 0 && *j < std::ssize(spectrum.outliers)) {
        spectrum.outliers[*j].mode = mode;
      }
    }
  }
}

} // namespace bbpflow
