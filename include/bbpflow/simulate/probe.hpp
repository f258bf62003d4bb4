// The gradient and the Hessian of the empirical loss on a sample of n inputs.
#pragma once

#include "bbpflow/model/student.hpp"
#include "bbpflow/simulate/replica.hpp"

namespace bbpflow {

namespace detail {
class HessianKernel;
}

/// Names a sample. The same seed, replica and draw give the same inputs at any state, so a probe is
/// frozen along a path if its draw stays, and fresh if it changes.
struct Probe {
  Index samples = 0; ///< n, which must be set
  std::uint64_t seed = 1;
  Index replica = 0;
  Index draw = 0;
  /// Takes that replica's data set of n inputs instead. The precision must be that of its training,
  /// and the student its own.
  bool training_set = false;

  Engine engine = Engine::automatic; ///< for the gradient
  Precision precision = Precision::float64;
  Device device = Device::cpu;
  int threads = 0;
};

/// Its first rows are those of the student's weights. The reduced engine rotates the rest into few.
[[nodiscard]] Matrix sampled_gradient(const Student& student, const Probe& probe);

/// The probe's inputs in the coordinates of the student's rows, for a quenched theory.
[[nodiscard]] Matrix probe_inputs(const Student& student, const Probe& probe);

/// It holds the d x n inputs. A vector is a d x P matrix, stored column by column.
class SampledHessian {
public:
  SampledHessian(const Student& student, const Probe& probe);
  /// For the library's batches.
  explicit SampledHessian(std::shared_ptr<detail::HessianKernel> kernel)
      : kernel_(std::move(kernel)) {}

  [[nodiscard]] Index size() const;
  [[nodiscard]] Vector operator()(const Vector& vector) const;
  [[nodiscard]] double trace() const;

  [[nodiscard]] Index dim() const;
  /// The weights are zero beyond this many coordinates.
  [[nodiscard]] Index occupied_rows() const;
  /// The product of the block on the first coordinates, as many as there are rows.
  [[nodiscard]] Matrix block_times(const MatrixRef& rows) const;
  /// The most of a unit vector's mass that lies along any one input.
  [[nodiscard]] double mass_on_one_input(const Vector& vector) const;

  /// Forms the matrix on its device, and returns its eigenvalues, descending, and eigenvectors.
  [[nodiscard]] std::pair<Vector, Matrix> diagonalize() const;

private:
  std::shared_ptr<detail::HessianKernel> kernel_;
};

} // namespace bbpflow
