// The one implementation of the filters, for flows, simulations and apply_filter.
#pragma once

#include "bbpflow/model/policy.hpp"
#include "core/singular_system.hpp"
#include "model/polynomial_filter.hpp"

namespace bbpflow::detail {

void validate(const Filter& filter);

/// out = output f(input g) + keep out. The factors spare g and out a narrow scalar's range.
struct FilterScaling {
  double input = 1;
  double output = 1;
  double keep = 0;
};

/// Filters matrices of one shape, which should not be wider than tall.
template <class Scalar>
class MatrixFilter {
public:
  MatrixFilter(Backend<Scalar>& backend, Filter filter, Index cols,
               double accuracy = SingularSystem<Scalar>::default_accuracy);

  /// Overwrites g. False if g is not finite.
  [[nodiscard]] bool apply(View<Scalar> g, double exponent, const FilterScaling& scaling,
                           View<Scalar> out);
  /// The same with no filter at all.
  [[nodiscard]] bool pass(View<Scalar> g, const FilterScaling& scaling, View<Scalar> out);
  /// The same, with the control's own filter if it has one.
  [[nodiscard]] bool apply(View<Scalar> g, const Control& control, const FilterScaling& scaling,
                           View<Scalar> out) {
    return control.filter ? apply(*control.filter, g, control.exponent, scaling, out)
                          : apply(g, control.exponent, scaling, out);
  }

private:
  using Wide = SingularSystem<Scalar>::Wide;

  SingularSystem<Scalar>& system_for(View<Scalar> g);
  bool apply(const PowerFilter& filter, View<Scalar> g, double exponent,
             const FilterScaling& scaling, View<Scalar> out);
  bool apply(const NewtonSchulzFilter& filter, View<Scalar> g, double exponent,
             const FilterScaling& scaling, View<Scalar> out);
  bool apply(const CustomFilter& filter, View<Scalar> g, double exponent,
             const FilterScaling& scaling, View<Scalar> out);
  bool apply_binomial_series(Wide eps, View<Scalar> g, double exponent,
                             const FilterScaling& scaling, View<Scalar> out);

  Backend<Scalar>& backend_;
  Filter filter_;
  std::optional<SingularSystem<Scalar>> system_; ///< made on first use: a = 1 needs none
  double accuracy_;
  std::vector<Scalar> gains_;
  PolynomialFilter<Scalar> polynomials_;
};

} // namespace bbpflow::detail
