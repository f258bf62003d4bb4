#include "spectra/hessian/bulk.hpp"

#include "core/singular_system.hpp"
#include "spectra/hessian/node_matrices.hpp"

#include <memory>
#include <numbers>
#include <numeric>
#include <utility>

namespace bbpflow::detail {
namespace {

/// For each node, the largest eigenvalue of g A: past one, the input makes an eigenvalue of its
/// own.
Vector loads(const Nodes& nodes, const Matrix& g, int side) {
  const auto [values, vectors] = symmetric_eigenpairs(side * g);
  const Matrix scaled = nodes.u * vectors * values.cwiseSqrt().asDiagonal();
  return Vector::NullaryExpr(nodes.count(), [&, &gains = values](Index node) {
    Matrix load = scaled.row(node).transpose() * scaled.row(node);
    load.diagonal() += nodes.s[node] * gains;
    return symmetric_eigenpairs(side * load).values[0];
  });
}

} // namespace

HessianBulk::HessianBulk(const HessianFrame& frame, HessianLaw law, double alpha)
    : law_(std::move(law)), alpha_(alpha) {
  const Nodes& nodes = law_.nodes;
  const Matrix mean = law_.completed ? frame.mean : nodes.mean();
  missing_mean_ = mean - nodes.mean();
  const auto system = symmetric_eigenpairs(mean);
  centres_ = system.values;
  axes_ = system.vectors;
  const Matrix diagonals = (nodes.u * axes_).cwiseAbs2().colwise() + nodes.s;
  const Vector squares = diagonals.cwiseAbs2().transpose() * nodes.w;
  for (Index b = 0; b < centres_.size(); ++b) {
    bands_.push_back({centres_[b], std::sqrt(squares[b] / alpha)});
    size_ = std::max({size_, std::abs(centres_[b]), bands_.back().spread});
  }
}

template <class Scalar>
Linearization<Scalar> HessianBulk::linearize_in(const Eigen::MatrixX<Scalar>& g, Scalar z) const {
  using Dense = Eigen::MatrixX<Scalar>;
  const auto matrices = std::make_shared<const NodeMatrices<Scalar>>(law_.nodes, g);
  Dense distance = -matrices->mean() - missing_mean_;
  distance.diagonal().array() += z;
  return {.residual = g - alpha_ * turned(distance, g),
          .slope = -alpha_ * g.lazyProduct(g),
          .derivative = [g, alpha = alpha_, matrices](const Dense& x) -> Dense {
            return alpha * turned(matrices->sandwich(x), g);
          },
          .scale = Vector::Constant(g.rows(), std::sqrt(g.norm() / std::sqrt(g.rows()))),
          .sheet = matrices->sheet(),
          .bands_above = matrices->eigenvalues().array().arg().abs().sum() / std::numbers::pi};
}

Linearization<double> HessianBulk::linearize(const Matrix& g, double z) const {
  return linearize_in(g, z);
}

Linearization<Complex> HessianBulk::linearize(const ComplexMatrix& g, Complex z) const {
  return linearize_in(g, z);
}

ComplexMatrix HessianBulk::guess(Complex z) const {
  const Eigen::VectorXcd values = (alpha_ * (z - centres_.array())).inverse();
  return turned<Complex>(values.asDiagonal(), axes_.transpose());
}

Gap HessianBulk::outside(int side, std::optional<double> hint) const {
  const Band band = side > 0 ? bands_.front() : bands_.back();
  const double hinted = hint ? 1.1 * side * (*hint - band.centre) : 0;
  const double usual = (4 * band.spread) + (1e-6 * size_);
  const double distance = hinted > usual / 2 && hinted < 100 * usual ? hinted : usual;
  return Gap::outside(*this, side, band.centre, band.centre + (side * distance));
}

Complex HessianBulk::stieltjes(const ComplexPoint& point) const {
  return -alpha_ * point.g.trace() / static_cast<double>(point.g.rows());
}

// The heaviest sqrt(N) inputs are taken out, and go back one round after another unless they would
// spike at the edge of the rest.
HessianLaw quenched_law(const HessianFrame& frame, const Matrix& xi, Index outside_dim, int side) {
  const auto samples = static_cast<double>(xi.rows());
  const Nodes all(frame, xi, Vector::Constant(xi.rows(), 1 / samples));
  const auto edge_of = [&](const Nodes& nodes) {
    const HessianBulk bulk(frame, {nodes}, samples / static_cast<double>(outside_dim));
    const Gap gap = bulk.outside(side);
    return Matrix((side > 0 ? gap.low() : gap.high()).g);
  };
  const Vector first_loads = loads(all, edge_of(all), side);
  std::vector<Index> kept(xi.rows());
  std::iota(kept.begin(), kept.end(), 0);
  std::ranges::stable_sort(kept, {}, [&](Index node) { return first_loads[node]; });
  const Index heavy =
      std::min(static_cast<Index>(std::ceil(std::sqrt(outside_dim))), xi.rows() / 2);
  std::vector<Index> out(kept.end() - heavy, kept.end());
  kept.resize(xi.rows() - heavy);

  for (std::size_t before = 0; out.size() != before && !out.empty();) {
    before = out.size();
    const Vector load = loads(all.subset(out), edge_of(all.subset(kept)), side);
    for (Index i = 0; const Index node : std::exchange(out, {})) {
      (load[i++] > 1 ? out : kept).push_back(node);
    }
  }
  return {.nodes = all.subset(kept), .spikes = all.subset(out)};
}

} // namespace bbpflow::detail
