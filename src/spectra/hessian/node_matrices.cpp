#include "spectra/hessian/node_matrices.hpp"

#include "core/singular_system.hpp"

#include <Eigen/Eigenvalues>

#include <utility>

namespace bbpflow::detail {
namespace {

/// Up to this width it pays to average the products of T's entries once, for all sandwiches.
constexpr Index widest_by_pairs = 8;

/// Where entry (a, b) of a symmetric matrix stands among its pairs.
Index pair_index(Index a, Index b) {
  return (std::max(a, b) * (std::max(a, b) + 1) / 2) + std::min(a, b);
}

std::pair<Vector, Matrix> diagonalized(const Matrix& g) {
  auto [values, vectors] = symmetric_eigenpairs(g);
  return {std::move(values), std::move(vectors)};
}

/// A complex symmetric matrix has eigenvectors that are orthogonal without conjugation, once those
/// of a repeated value are made so.
std::pair<Eigen::VectorXcd, ComplexMatrix> diagonalized(const ComplexMatrix& g) {
  const Eigen::ComplexEigenSolver<ComplexMatrix> solver(g);
  ComplexMatrix vectors = solver.eigenvectors();
  for (Index j = 0; j < g.cols(); ++j) {
    for (Index i = 0; i < j; ++i) {
      vectors.col(j) -= vectors.col(i).cwiseProduct(vectors.col(j)).sum() * vectors.col(i);
    }
    vectors.col(j) /= std::sqrt(vectors.col(j).array().square().sum());
  }
  return {solver.eigenvalues(), std::move(vectors)};
}

} // namespace

template <class Scalar>
NodeMatrices<Scalar>::NodeMatrices(const Nodes& nodes, const Dense& g)
    : nodes_(nodes), packs_(packs<double>(nodes.count())) {
  std::tie(values_, basis_) = diagonalized(g);
  resolve_nodes();
}

// With D = 1 / (1 - s gamma) and v = D u, T = s D + v v^T / (1 - u^T gamma v). The poles passed are
// the negative eigenvalues of 1/g - A, beyond those of 1/g.
template <class Scalar>
void NodeMatrices<Scalar>::resolve_nodes() {
  terms_ = std::make_unique_for_overwrite<Entry[]>(packs_ * ((2 * width()) + 1));
  const Entry one = broadcast(Scalar{1});
  RealPack poles{}; // NOLINT(misc-const-correctness): only a real g has any
  for (Index pack = 0; pack < packs_; ++pack) {
    Entry* diagonal = &terms_[pack * ((2 * width()) + 1)];
    Entry* v = diagonal + width();
    combine_packs([&](Index a) { return column_pack(nodes_.u, pack, a); }, basis_, v);
    const RealPack s = column_pack(nodes_.s, pack);
    Entry denominator = one;
    for (Index b = 0; b < width(); ++b) {
      const Entry gamma = broadcast(values_[b]);
      const Entry resolvent = reciprocal(one - (s * gamma));
      const Entry u = std::exchange(v[b], resolvent * v[b]);
      denominator = denominator - (gamma * u * v[b]);
      diagonal[b] = s * resolvent;
      if constexpr (std::is_same_v<Scalar, double>) {
        poles += resolvent < 0 ? broadcast(std::copysign(1.0, values_[b])) : RealPack{};
      }
    }
    v[width()] = reciprocal(denominator);
    if constexpr (std::is_same_v<Scalar, double>) {
      poles += denominator < 0 ? one : RealPack{};
    }
  }
  sheet_ = {(values_.real().array() < 0).count(), static_cast<Index>(total(poles))};
}

template <class Scalar>
[[gnu::always_inline]] inline auto NodeMatrices<Scalar>::terms(Index pack) const -> Terms {
  const Entry* first = &terms_[pack * ((2 * width()) + 1)];
  return {first, first + width(), first[2 * width()]};
}

template <class Scalar>
void NodeMatrices<Scalar>::write_pairs(Index pack, Entry* pairs) const {
  const auto [diagonal, v, factor] = terms(pack);
  for (Index a = 0; a < width(); ++a) {
    const Entry scaled = factor * v[a];
    for (Index b = 0; b < a; ++b) {
      *pairs++ = scaled * v[b];
    }
    *pairs++ = (scaled * v[a]) + diagonal[a];
  }
}

template <class Scalar>
auto NodeMatrices<Scalar>::averages() const -> const Averages& {
  if (averages_.mean.size() > 0) {
    return averages_;
  }
  const bool by_pairs = width() <= widest_by_pairs;
  const Index count = by_pairs ? pair_index(width(), 0) : width();
  OuterSum<Scalar> products(count, count + 1, true); // the last column has the means
  OuterSum<Scalar> rank_one(by_pairs ? 0 : count, by_pairs ? 0 : count, true);
  for (Index pack = 0; pack < packs_; ++pack) {
    const RealPack weight = column_pack(nodes_.w, pack);
    const auto [weighted, plain] = products.next();
    if (by_pairs) {
      write_pairs(pack, plain);
    } else {
      const auto [diagonal, v, factor] = terms(pack);
      const auto [left, right] = rank_one.next();
      for (Index b = 0; b < count; ++b) {
        plain[b] = diagonal[b];
        left[b] = weight * factor * v[b];
        right[b] = v[b];
      }
    }
    for (Index i = 0; i < count; ++i) {
      weighted[i] = weight * plain[i];
    }
    plain[count] = broadcast(Scalar{1});
  }
  const Dense sums = products.sum();
  Dense mean;
  if (by_pairs) {
    mean = Dense::NullaryExpr(width(), width(),
                              [&](Index a, Index b) { return sums(pair_index(a, b), count); });
  } else {
    mean = rank_one.sum();
    mean.diagonal() += sums.col(count);
  }
  return averages_ = {turned(mean, basis_.transpose()), sums};
}

template <class Scalar>
auto NodeMatrices<Scalar>::sandwich(const Dense& x) const -> Dense {
  const Dense inner = turned(x, basis_);
  const Dense& products = averages().products;
  Dense image(width(), width());
  if (width() <= widest_by_pairs) {
    for (Index a = 0; a < width(); ++a) {
      for (Index b = 0; b <= a; ++b) {
        Scalar sum = 0;
        for (Index c = 0; c < width(); ++c) {
          for (Index d = 0; d < width(); ++d) {
            sum += products(pair_index(a, c), pair_index(b, d)) * inner(c, d);
          }
        }
        image(a, b) = image(b, a) = sum;
      }
    }
    return turned(image, basis_.transpose());
  }
  // All terms with v are y v^T + v y^T, where y = factor (diagonal x v + factor (v^T x v) v / 2).
  OuterSum<Scalar> half(width(), width());
  for (Index pack = 0; pack < packs_; ++pack) {
    const Terms t = terms(pack);
    const auto [y, v] = half.next();
    combine_packs([&](Index a) { return t.v[a]; }, inner, y);
    Entry form{};
    for (Index b = 0; b < width(); ++b) {
      form = form + (t.v[b] * y[b]);
    }
    form = broadcast(0.5) * t.factor * form;
    const Entry factor = column_pack(nodes_.w, pack) * t.factor;
    for (Index b = 0; b < width(); ++b) {
      v[b] = t.v[b];
      y[b] = factor * ((t.diagonal[b] * y[b]) + (form * t.v[b]));
    }
  }
  image = half.sum();
  return turned<Scalar>(products.leftCols(width()).cwiseProduct(inner) + image + image.transpose(),
                        basis_.transpose());
}

template <class Scalar>
void NodeMatrices<Scalar>::multiply(Index pack, const Entry* x, Entry* y) const {
  const auto [diagonal, v, factor] = terms(pack);
  Entry along{};
  for (Index b = 0; b < width(); ++b) {
    along = along + (v[b] * x[b]);
  }
  along = factor * along;
  for (Index b = 0; b < width(); ++b) {
    y[b] = (diagonal[b] * x[b]) + (along * v[b]);
  }
}

template <>
Matrix NodeMatrices<double>::lifted() const {
  const Index size = nodes_.xi.cols();
  OuterSum<double> sum(pair_index(width(), 0), pair_index(size, 0));
  std::vector<RealPack> xi(size);
  for (Index pack = 0; pack < packs_; ++pack) {
    auto [pairs, coordinates] = sum.next();
    write_pairs(pack, pairs);
    for (Index i = 0; i < size; ++i) {
      xi[i] = column_pack(nodes_.xi, pack, i);
      const RealPack weighted = column_pack(nodes_.w, pack) * xi[i];
      for (Index j = 0; j <= i; ++j) {
        *coordinates++ = weighted * xi[j];
      }
    }
  }
  const Matrix products = sum.sum();
  Matrix whole(size * width(), size * width());
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const Matrix block =
          turned<double>(Matrix::NullaryExpr(width(), width(),
                                             [&](Index a, Index b) {
                                               return products(pair_index(a, b), pair_index(i, j));
                                             }),
                         basis_.transpose());
      whole(Eigen::seqN(i, width(), size), Eigen::seqN(j, width(), size)) = block;
      whole(Eigen::seqN(j, width(), size), Eigen::seqN(i, width(), size)) = block;
    }
  }
  return whole;
}

template <class Scalar>
template <class Map>
Matrix NodeMatrices<Scalar>::through_frame(const Matrix& v, const Map& map) const {
  const Matrix inner = v.lazyProduct(basis_);
  OuterSum<double> sum(v.rows(), width());
  std::vector<RealPack> x(width());
  for (Index pack = 0; pack < packs_; ++pack) {
    const auto [xi, y] = sum.next();
    combine_packs([&, xi = xi](Index i) { return xi[i] = column_pack(nodes_.xi, pack, i); }, inner,
                  x.data());
    map(pack, x.data(), y);
    const RealPack weight = column_pack(nodes_.w, pack);
    for (Index b = 0; b < width(); ++b) {
      y[b] *= weight;
    }
  }
  return sum.sum().lazyProduct(basis_.transpose());
}

template <>
Matrix NodeMatrices<double>::lifted_times(const Matrix& v, bool less_plain) const {
  return through_frame(v, [&](Index pack, const RealPack* x, RealPack* y) {
    multiply(pack, x, y);
    if (less_plain) {
      const RealPack s = column_pack(nodes_.s, pack);
      const auto u = [&](Index b) { return terms(pack).v[b] * (1 - (values_[b] * s)); };
      RealPack along{};
      for (Index b = 0; b < width(); ++b) {
        along += u(b) * x[b];
      }
      for (Index b = 0; b < width(); ++b) {
        y[b] -= (s * x[b]) + (along * u(b));
      }
    }
  });
}

template <>
Matrix NodeMatrices<double>::lifted_sandwich_times(const Matrix& x, const Matrix& v) const {
  const Matrix inner = turned(x, basis_);
  return through_frame(v, [&](Index pack, RealPack* hidden, RealPack* y) {
    multiply(pack, hidden, hidden);
    combine_packs([&](Index b) { return hidden[b]; }, inner, y);
    multiply(pack, y, y);
  });
}

template NodeMatrices<double>::NodeMatrices(const Nodes&, const Matrix&);
template NodeMatrices<Complex>::NodeMatrices(const Nodes&, const ComplexMatrix&);
template auto NodeMatrices<double>::averages() const -> const Averages&;
template auto NodeMatrices<Complex>::averages() const -> const Averages&;
template Matrix NodeMatrices<double>::sandwich(const Matrix&) const;
template ComplexMatrix NodeMatrices<Complex>::sandwich(const ComplexMatrix&) const;

} // namespace bbpflow::detail
