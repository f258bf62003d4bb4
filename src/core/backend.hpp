// The operations that filters, flows and simulation steps are written against.
#pragma once

#include "bbpflow/core/matrix.hpp"
#include "core/algebra.hpp"

#include <memory>
#include <span>
#include <variant>

namespace bbpflow::detail {

struct Samples;
struct Stream;

/// scale_rows() too may work in place.
template <class Scalar>
class Backend : public Algebra<Scalar> {
public:
  using Mat = View<Scalar>;

  virtual void upload(const MatrixRef& from, Mat to) = 0;
  virtual Matrix download(Mat from) = 0;

  /// y = diag(factors) x + beta y.
  virtual void scale_rows(std::span<const Scalar> factors, Mat x, Scalar beta, Mat y) = 0;
  virtual Vector squared_row_norms(Mat x) = 0;

  /// Replaces a symmetric matrix by its eigenvectors, as rows, in order of decreasing eigenvalue.
  virtual void eigensolve(Mat x, std::span<Scalar> values) = 0;
  /// Replaces x by the upper triangular R with R^T R = x. False if x is not positive definite.
  virtual bool cholesky(Mat x) = 0;
  /// Replaces x by the R of x = QR, with a non-negative diagonal and zeros below it.
  virtual void triangularize(Mat x) = 0;
  /// The least R_jj^2 / |column j|^2 of a square triangular factor: small if nearly singular.
  virtual Scalar smallest_pivot(Mat r) = 0;

  /// Column j gets the standard normal vector numbered samples[j].
  virtual void fill_normal(Mat x, const Stream& stream, Samples samples) = 0;
  /// The R factor of a standard normal matrix with `degrees` >= x.rows rows (Bartlett).
  virtual void fill_bartlett(Mat x, const Stream& stream, Index degrees) = 0;
  /// Multiplies row j of h by its residual |h_j|^2 / width - sum_i strengths_i inputs(i, j)^2.
  virtual void weight_by_residuals(Mat h, Mat inputs, std::span<const Scalar> strengths,
                                   Scalar width) = 0;
  /// Multiplies each row of h by u u^T + s I, where [u, s] is that row of `curvatures`.
  virtual void apply_curvatures(Mat h, Mat curvatures) = 0;

  /// Replicas that share a device wait here for each other, so that they go on in step.
  virtual void rejoin() {}
};

/// A back end in either precision of a simulation.
using AnyBackend = std::variant<std::shared_ptr<Backend<float>>, std::shared_ptr<Backend<double>>>;

/// The back end on this processor. Its views point to ordinary memory.
template <class Scalar>
std::unique_ptr<Backend<Scalar>> make_cpu_backend(int threads = 1);

} // namespace bbpflow::detail
