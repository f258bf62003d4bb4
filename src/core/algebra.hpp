// Sums, products and norms of matrices: all that a polynomial filter needs of a back end.
#pragma once

#include "core/buffer.hpp"

#include <cmath>
#include <limits>

namespace bbpflow::detail {

/// The form of c = alpha op(a) b + beta c. With beta = 0, c is only written.
template <class Scalar>
struct Product {
  bool transpose_a = false;
  bool symmetric = false; ///< a promise that the result is, which halves the work
  Scalar alpha = 1;
  Scalar beta = 0;
};

/// One instance serves one caller at a time. No result depends on the number of threads.
/// Views may be empty. combine() may work in place; nothing else may overlap.
template <class Scalar>
class Algebra {
public:
  using Mat = View<Scalar>;

  Algebra() = default;
  Algebra(const Algebra&) = delete;
  Algebra& operator=(const Algebra&) = delete;
  virtual ~Algebra() = default;

  /// A matrix of zeros.
  virtual Buffer<Scalar> allocate(std::ptrdiff_t rows, std::ptrdiff_t cols) = 0;
  /// y = alpha x + beta y. With beta = 0, y is only written.
  virtual void combine(Scalar alpha, Mat x, Scalar beta, Mat y) = 0;
  virtual void transpose(Mat from, Mat to) = 0;
  virtual Scalar squared_norm(Mat x) = 0;
  /// The largest |entry|; not finite if any entry is not.
  virtual Scalar largest_magnitude(Mat x) = 0;
  virtual void multiply(Mat a, Mat b, Mat c, const Product<Scalar>& form) = 0;

  /// Scales x to norm one, unless it is zero or not finite. Returns its former largest magnitude.
  Scalar normalize(Mat x) {
    const Scalar largest = largest_magnitude(x);
    if (largest >= std::numeric_limits<Scalar>::min()) {
      combine(1 / largest, x, 0, x); // so that no square under- or overflows
      combine(1 / std::sqrt(squared_norm(x)), x, 0, x);
    }
    return largest;
  }
};

} // namespace bbpflow::detail
