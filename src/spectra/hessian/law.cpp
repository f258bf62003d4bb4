#include "spectra/hessian/law.hpp"

#include "core/bracket.hpp"
#include "core/random.hpp"
#include "core/require.hpp"
#include "core/singular_system.hpp"

#include <boost/math/special_functions/erf.hpp>
#include <boost/random/sobol.hpp>

#include <numbers>
#include <utility>

namespace bbpflow::detail {
namespace {

/// Standard normal points, one to a row, from Sobol's sequence under a fixed digital shift.
const Matrix& sobol_normals(Index points, Index size) {
  thread_local Matrix normals;
  if (normals.rows() == points && normals.cols() == size) {
    return normals;
  }
  require(std::cmp_less_equal(size, +boost::random::default_sobol_table::max_dimension), "width",
          "with the modes it spans {} directions, too many for the Hessian's theory", size);
  normals.resize(points, size);
  std::vector<std::uint64_t> shifts(size);
  for (Index j = 0; j < size; ++j) {
    shifts[j] = uniform_below({}, static_cast<std::uint32_t>(j), 1ULL << 52U);
  }
  using Doubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  boost::random::sobol sequence(size);
  for (Index i = 0; i < points; ++i) {
    for (Index j = 0; j < size; ++j) {
      const std::uint64_t bits = i == 0 ? 0 : sequence() >> 12U; // Boost skips the origin
      const double twice_uniform = (static_cast<double>(bits ^ shifts[j]) + 0.5) * 0x1p-51;
      normals(i, j) = std::numbers::sqrt2 * boost::math::erfc_inv(twice_uniform, Doubles());
    }
  }
  return normals;
}

Vector quadratic_forms(const Matrix& rows, const Matrix& form) {
  return (rows * form).cwiseProduct(rows).rowwise().sum();
}

} // namespace

Nodes::Nodes(const HessianFrame& frame, Matrix coordinates, Vector weights, double clip)
    : xi(std::move(coordinates)), w(std::move(weights)) {
  const double factor = 2 / static_cast<double>(frame.width());
  u = factor * xi * frame.weights;
  s = factor * quadratic_forms(xi, frame.error).cwiseMin(clip).cwiseMax(-clip);
}

Nodes Nodes::subset(const std::vector<Index>& rows) const {
  Nodes part;
  part.xi = xi(rows, Eigen::all);
  part.w = w(rows);
  part.u = u(rows, Eigen::all);
  part.s = s(rows);
  return part;
}

Matrix Nodes::mean() const {
  Matrix sum = u.transpose() * w.asDiagonal() * u;
  sum.diagonal().array() += w.dot(s);
  return sum;
}

TailCut tail_cut(const Vector& eigenvalues, double probability) {
  const double size = eigenvalues.lpNorm<Eigen::Infinity>();
  const double top = eigenvalues.maxCoeff();
  if (top <= 1e-12 * size) {
    return {};
  }
  const auto tilted = [&](double tilt) -> Eigen::ArrayXd {
    return eigenvalues.array() / (1 - 2 * tilt * eigenvalues.array());
  };
  const auto excess = [&](double log_tilt) {
    const double tilt = std::exp(log_tilt);
    const double p = std::sqrt((2 * tilt * tilted(tilt).sum()) +
                               (-2 * tilt * eigenvalues.array()).log1p().sum());
    const double c = tilt * std::sqrt(2 * tilted(tilt).square().sum());
    const double density = std::exp(-p * p / 2) / std::sqrt(2 * std::numbers::pi);
    return (std::erfc(p / std::numbers::sqrt2) / 2) + (density * ((1 / c) - (1 / p))) - probability;
  };
  const double tilt = std::exp(bracket_root(excess, std::log(0.01 / eigenvalues.norm()),
                                            std::log((1 - 1e-6) / (2 * top)), 1e-13, 1));
  return {tilted(tilt).sum(), tilt};
}

HessianLaw annealed_law(const HessianFrame& frame, Index samples, Index points) {
  // A's largest eigenvalue, and minus its smallest, are quadratic forms in xi.
  const auto width = static_cast<double>(frame.width());
  const Matrix largest =
      2 / width * frame.error + 4 / (width * width) * frame.weights * frame.weights.transpose();
  const std::array<Matrix, 2> forms{largest, frame.width() == 1 ? Matrix(-largest)
                                                                : -2 / width * frame.error};
  const double probability = std::min(std::numbers::ln2 / static_cast<double>(samples), 0.1);

  // A third of the nodes is plain, and a third is tilted towards each cut.
  const Matrix& plain = sobol_normals(points, frame.size());
  Matrix xi(3 * points, frame.size());
  xi.topRows(points) = plain;
  std::array<TailCut, 2> cuts;
  std::array<double, 2> log_normalisations{};
  for (const int side : {0, 1}) {
    const auto [values, vectors] = symmetric_eigenpairs(forms[side]);
    cuts[side] = tail_cut(values, probability);
    const Eigen::ArrayXd precisions = 1 - 2 * cuts[side].tilt * values.array();
    xi.middleRows((1 + side) * points, points) =
        plain * (vectors * precisions.rsqrt().matrix().asDiagonal() * vectors.transpose());
    log_normalisations[side] = precisions.log().sum() / 2;
  }
  Eigen::ArrayXd mixture = Eigen::ArrayXd::Ones(xi.rows());
  Eigen::ArrayX<bool> inside = Eigen::ArrayX<bool>::Constant(xi.rows(), true);
  for (const int side : {0, 1}) {
    const Eigen::ArrayXd form = quadratic_forms(xi, forms[side]);
    mixture += (cuts[side].tilt * form + log_normalisations[side]).min(600).exp();
    inside = inside && form <= cuts[side].level;
  }
  std::vector<Index> kept;
  for (Index node = 0; node < xi.rows(); ++node) {
    if (inside[node]) {
      kept.push_back(node);
    }
  }
  const Vector weights = mixture.inverse() / mixture.inverse().sum();
  return {.nodes = {frame, xi(kept, Eigen::all), weights(kept)}, .completed = true};
}

} // namespace bbpflow::detail
