// All that needs a GPU: memory, one kernel, and BLAS and LAPACK on many matrices at once.
#pragma once

#include "core/device/tasks.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace bbpflow::detail {

/// c = alpha a op(b) + beta c, column-major, where c is m x n and a is m x k.
template <class Scalar>
struct Gemm {
  bool transpose_b;
  int m, n, k;
  int lda, ldb, ldc;
  Scalar alpha, beta;

  bool operator==(const Gemm&) const = default;
};

template <class Scalar>
bool is_aligned(const std::array<Scalar*, 3>& matrices) {
  return std::ranges::all_of(
      matrices, [](Scalar* data) { return reinterpret_cast<std::uintptr_t>(data) % 16 == 0; });
}

/// Column-major matrices, one after another, and room for a solver's other results.
template <class Scalar>
struct Stack {
  int rows, cols, count;
  Scalar* data;
  Scalar** matrices; ///< where each begins
  Scalar* values;    ///< `cols` for each matrix: eigenvalues, or the scales of reflections
  Scalar** value_rows;
  int* infos; ///< zeros, in which a solver leaves LAPACK's `info`
};

/// One ordered queue of work, used by one thread. A pointer is into device memory unless it is
/// called host, and no size is zero. A failure throws.
template <class Scalar>
class Executor {
public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// Unset memory. It may be released while queued work still uses it, but not after the device.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  /// The host's memory may be reused as soon as either returns.
  virtual void copy_in(const void* host, void* to, std::size_t bytes) = 0;
  virtual void copy_out(const void* from, void* host, std::size_t bytes) = 0;

  virtual void run(const task::Launch<Scalar>& launch) = 0;
  /// Its matrices must pass is_aligned(), which cuBLAS cannot check in a table on the device.
  virtual void multiply(const Gemm<Scalar>& form, Scalar* const* a, Scalar* const* b,
                        Scalar* const* c, int count) = 0;
  virtual void multiply_one(const Gemm<Scalar>& form, Scalar* a, Scalar* b, Scalar* c) = 0;
  /// As LAPACK's syev, potrf (both on the lower triangle) and geqrf.
  virtual void eigensolve(const Stack<Scalar>& stack) = 0;
  virtual void cholesky(const Stack<Scalar>& stack) = 0;
  virtual void qr(const Stack<Scalar>& stack) = 0;
};

/// A GPU. It may be called from several threads at once.
class Accelerator {
public:
  Accelerator() = default;
  Accelerator(const Accelerator&) = delete;
  Accelerator& operator=(const Accelerator&) = delete;
  virtual ~Accelerator() = default;

  [[nodiscard]] virtual double free_bytes() const = 0;
  /// A new queue, for the calling thread. The argument only picks the precision.
  [[nodiscard]] virtual std::unique_ptr<Executor<float>> open(float) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Executor<double>> open(double) const = 0;
};

/// What the CUDA module exports: the GPU with this number, modulo the number visible.
using OpenAccelerator = void(int number, std::unique_ptr<Accelerator>& accelerator);

} // namespace bbpflow::detail

extern "C" bbpflow::detail::OpenAccelerator bbpflow_open_accelerator;
