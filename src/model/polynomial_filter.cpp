#include "model/polynomial_filter.hpp"

#include "core/require.hpp"

namespace bbpflow::detail {

template <class Scalar>
void require_stable(const NewtonSchulzFilter& filter) {
  require_between("ns_iterations", filter.iterations, 1, 100);
  const double grown_rounding = std::pow(std::abs(filter.linear), filter.iterations) *
                                static_cast<double>(std::numeric_limits<Scalar>::epsilon());
  require(grown_rounding < 0.05, "ns_iterations",
          "{} rounds would raise rounding errors to full singular values in this precision",
          filter.iterations);
}

template <class Scalar>
void PolynomialFilter<Scalar>::apply(std::span<const Scalar> coefficients, Scalar scale,
                                     View<Scalar> x, Scalar keep, View<Scalar> out) {
  if (gram_.data == nullptr) {
    gram_ = algebra_.allocate(x.cols, x.cols);
    partial_sums_ = {algebra_.allocate(x.cols, x.cols), algebra_.allocate(x.cols, x.cols)};
  }
  algebra_.multiply(x, x, gram_, {.transpose_a = true, .symmetric = true, .alpha = scale});
  // Horner's rule for p - p(0), held as factor * sum.
  View<Scalar> sum = gram_;
  Scalar factor = coefficients.back();
  for (std::size_t j = coefficients.size() - 2; j > 0; --j) {
    const View<Scalar> next = partial_sums_[j % 2];
    algebra_.combine(coefficients[j], gram_, 0, next);
    algebra_.multiply(gram_, sum, next, {.symmetric = true, .alpha = factor, .beta = 1});
    sum = next;
    factor = 1;
  }
  algebra_.combine(coefficients.front(), x, keep, out);
  algebra_.multiply(x, sum, out, {.alpha = factor, .beta = 1});
}

template <class Scalar>
std::optional<View<Scalar>>
PolynomialFilter<Scalar>::newton_schulz(const NewtonSchulzFilter& filter, View<Scalar> g) {
  if (iterate_.data == nullptr) {
    iterate_ = algebra_.allocate(g.rows, g.cols);
  }
  if (!std::isfinite(algebra_.normalize(g))) {
    return std::nullopt;
  }
  const std::array coefficients{static_cast<Scalar>(filter.linear),
                                static_cast<Scalar>(filter.cubic),
                                static_cast<Scalar>(filter.quintic)};
  View<Scalar> next = iterate_;
  for (int i = 0; i < filter.iterations; ++i, std::swap(g, next)) {
    apply(coefficients, 1, g, 0, next);
  }
  return g;
}

template void require_stable<float>(const NewtonSchulzFilter&);
template void require_stable<double>(const NewtonSchulzFilter&);
template void require_stable<long double>(const NewtonSchulzFilter&);
template class PolynomialFilter<float>;
template class PolynomialFilter<double>;
template class PolynomialFilter<long double>;

} // namespace bbpflow::detail
