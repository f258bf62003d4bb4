#include "core/require.hpp"
#include "model/matrix_filter.hpp"

#include <limits>

namespace bbpflow {
namespace detail {

void validate(const Filter& filter) {
  if (const auto* power = std::get_if<PowerFilter>(&filter)) {
    require_non_negative("eps", power->eps.value_or(0));
  } else if (const auto* iteration = std::get_if<NewtonSchulzFilter>(&filter)) {
    require_between("ns_iterations", iteration->iterations, 1, 100);
    require(std::isfinite(iteration->linear + iteration->cubic + iteration->quintic), "filter",
            "the Newton-Schulz coefficients must be finite");
  } else {
    require(std::get<CustomFilter>(filter).map != nullptr, "filter", "has no function");
  }
}

template <class Scalar>
MatrixFilter<Scalar>::MatrixFilter(Backend<Scalar>& backend, Filter filter, Index cols,
                                   double accuracy)
    : backend_(backend), filter_(std::move(filter)), accuracy_(accuracy), gains_(cols),
      polynomials_(backend) {
  validate(filter_);
  if (const auto* iteration = std::get_if<NewtonSchulzFilter>(&filter_)) {
    require_stable<Scalar>(*iteration);
  }
}

template <class Scalar>
bool MatrixFilter<Scalar>::apply(View<Scalar> g, double exponent, const FilterScaling& scaling,
                                 View<Scalar> out) {
  return std::visit([&](const auto& filter) { return apply(filter, g, exponent, scaling, out); },
                    filter_);
}

template <class Scalar>
bool MatrixFilter<Scalar>::pass(View<Scalar> g, const FilterScaling& scaling, View<Scalar> out) {
  backend_.combine(static_cast<Scalar>(Wide{scaling.output} * scaling.input), g,
                   static_cast<Scalar>(scaling.keep), out);
  return std::isfinite(backend_.largest_magnitude(g));
}

template <class Scalar>
SingularSystem<Scalar>& MatrixFilter<Scalar>::system_for(View<Scalar> g) {
  return system_ ? *system_ : system_.emplace(backend_, g.rows, g.cols, accuracy_);
}

template <class Scalar>
bool MatrixFilter<Scalar>::apply(const PowerFilter& filter, View<Scalar> g, double exponent,
                                 const FilterScaling& scaling, View<Scalar> out) {
  if (exponent == 1) {
    return pass(g, scaling, out);
  }
  const Wide eps = Wide{filter.eps.value_or(0)} / scaling.input;
  if (apply_binomial_series(eps, g, exponent, scaling, out)) {
    return true;
  }
  SingularSystem<Scalar>& system = system_for(g);
  if (!system.compute(g, eps)) {
    return false;
  }
  const Wide ridge = (eps / system.unit()) * (eps / system.unit());
  const Wide size = scaling.output * std::pow(system.unit() * scaling.input, Wide{exponent});
  std::ranges::transform(system.squares(), gains_.begin(), [&](Wide square) {
    return static_cast<Scalar>(exponent == 0
                                   ? size / std::sqrt(square + ridge)
                                   : size * std::pow(square + ridge, (Wide{exponent} - 1) / 2));
  });
  system.recombine(gains_, static_cast<Scalar>(scaling.keep), out);
  return true;
}

// Once |G| is well below eps, as it is late in every flow, a few terms of
// (eps^2 + G^T G)^p = eps^2p (1 + p G^T G / eps^2 + ...) cost less than eigenvectors.
template <class Scalar>
bool MatrixFilter<Scalar>::apply_binomial_series(Wide eps, View<Scalar> g, double exponent,
                                                 const FilterScaling& scaling, View<Scalar> out) {
  const Wide ridge = eps * eps;
  if (ridge < std::sqrt(std::numeric_limits<Scalar>::min())) {
    return false; // too small to compare with a squared norm, which may have underflowed
  }
  const Wide ratio = backend_.squared_norm(g) / ridge;
  std::array<Scalar, 8> coefficients{};
  std::size_t terms = 2;
  for (Wide left_out = ratio * ratio; !(left_out <= accuracy_ / 100); left_out *= ratio) {
    if (++terms > coefficients.size()) {
      return false;
    }
  }
  const Wide power = (Wide{exponent} - 1) / 2;
  Wide coefficient = scaling.output * scaling.input * std::pow(eps * scaling.input, 2 * power);
  for (std::size_t j = 0; j < terms; ++j) {
    coefficients[j] = static_cast<Scalar>(coefficient);
    coefficient *= (power - static_cast<Wide>(j)) / static_cast<Wide>(j + 1);
  }
  polynomials_.apply(std::span(coefficients).first(terms), static_cast<Scalar>(1 / ridge), g,
                     static_cast<Scalar>(scaling.keep), out);
  return true;
}

template <class Scalar>
bool MatrixFilter<Scalar>::apply(const CustomFilter& filter, View<Scalar> g, double exponent,
                                 const FilterScaling& scaling, View<Scalar> out) {
  SingularSystem<Scalar>& system = system_for(g);
  if (!system.compute(g)) {
    return false;
  }
  std::ranges::transform(system.squares(), gains_.begin(), [&](Wide square) {
    const auto value = static_cast<double>(std::sqrt(square) * system.unit() * scaling.input);
    const double mapped = filter.map(value, exponent);
    require(std::isfinite(mapped), "filter", "maps the singular value {} to {}", value, mapped);
    return static_cast<Scalar>(scaling.output * mapped / std::sqrt(square));
  });
  system.recombine(gains_, static_cast<Scalar>(scaling.keep), out);
  return true;
}

template <class Scalar>
bool MatrixFilter<Scalar>::apply(const NewtonSchulzFilter& filter, View<Scalar> g,
                                 double /*exponent*/, const FilterScaling& scaling,
                                 View<Scalar> out) {
  const auto result = polynomials_.newton_schulz(filter, g);
  return result && pass(*result, {.output = scaling.output, .keep = scaling.keep}, out);
}

template class MatrixFilter<float>;
template class MatrixFilter<double>;
template class MatrixFilter<long double>;

} // namespace detail

namespace {

template <class Scalar>
Matrix filter_tall(const Filter& filter, const MatrixRef& matrix, double exponent) {
  const auto backend = detail::make_cpu_backend<Scalar>();
  const auto in = backend->allocate(matrix.rows(), matrix.cols());
  const auto out = backend->allocate(matrix.rows(), matrix.cols());
  detail::MatrixFilter<Scalar> engine(*backend, filter, in.cols);
  const double largest = matrix.lpNorm<Eigen::Infinity>();
  const double unit = largest > 0 ? std::ldexp(1.0, std::ilogb(largest)) : 1;
  backend->upload(matrix / unit, in);
  const bool finite = engine.apply(in, exponent, {.input = unit}, out);
  Matrix result = backend->download(out);
  detail::require(finite && result.allFinite(), "matrix",
                  "its filtered values overflow this precision");
  return result;
}

} // namespace

Matrix apply_filter(const Filter& filter, const MatrixRef& matrix, double exponent,
                    Precision precision) {
  detail::require_between("exponent", exponent, 0, 1);
  detail::require(matrix.size() > 0, "matrix", "is empty");
  detail::require_finite("matrix", matrix);
  const auto run = precision == Precision::float32   ? filter_tall<float>
                   : precision == Precision::float64 ? filter_tall<double>
                                                     : filter_tall<long double>;
  if (matrix.rows() < matrix.cols()) {
    return run(filter, matrix.transpose(), exponent).transpose();
  }
  return run(filter, matrix, exponent);
}

} // namespace bbpflow
