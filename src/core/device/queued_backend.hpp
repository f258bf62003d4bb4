// The back end of one replica on a device. It only queues operations, until it needs a result.
#pragma once

#include "bbpflow/core/error.hpp"
#include "core/backend.hpp"
#include "core/device/round.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace bbpflow::detail {

template <class Scalar>
class QueuedBackend : public Backend<Scalar> {
public:
  using Mat = View<Scalar>;

  QueuedBackend(Executor<Scalar>& device, Mailbox<Scalar>& mailbox)
      : device_(device), mailbox_(mailbox) {}

  Buffer<Scalar> allocate(Index rows, Index cols) override {
    if (queue_.empty()) {
      std::erase_if(memory_, [](const auto& owner) { return owner.use_count() == 1; });
    }
    constexpr Index line = 32 / sizeof(Scalar);
    const Index stride = std::max<Index>(1, (cols + line - 1) / line) * line;
    const auto& owner =
        memory_.emplace_back(device_.allocate(std::max<Index>(1, rows) * stride * sizeof(Scalar)));
    const Mat x{static_cast<Scalar*>(owner.get()), rows, cols, stride};
    push(task::Zero<Scalar>{{x}});
    return {x, owner};
  }

  void upload(const MatrixRef& from, Mat to) override {
    const RowMajor rows = from.cast<Scalar>();
    push(task::Upload<Scalar>{{to}, post({rows.data(), rows.data() + rows.size()})});
  }

  Matrix download(Mat from) override {
    const Index slot = reserve(from.entries());
    push(task::Download<Scalar>{{from}, slot});
    return Eigen::Map<const RowMajor>(receive(slot, from.entries()).data(), from.rows, from.cols)
        .template cast<double>();
  }

  void combine(Scalar alpha, Mat x, Scalar beta, Mat y) override {
    push(task::Combine<Scalar>{{y}, x, alpha, beta});
  }

  void scale_rows(std::span<const Scalar> factors, Mat x, Scalar beta, Mat y) override {
    push(task::Combine<Scalar>{{y}, x, 1, beta, post(factors.first(x.rows))});
  }

  void transpose(Mat from, Mat to) override { push(task::Transpose<Scalar>{{to}, from}); }
  Scalar squared_norm(Mat x) override { return reduce({.x = x, .squares = true}); }
  Scalar largest_magnitude(Mat x) override { return reduce({.x = x, .squares = false}); }

  Vector squared_row_norms(Mat x) override {
    const Index slot = reserve(x.rows);
    push(task::RowSquares<Scalar>{x, slot});
    return Eigen::Map<const RowMajor>(receive(slot, x.rows).data(), x.rows, 1)
        .template cast<double>();
  }

  // A row-major matrix is its transpose in column-major, so BLAS gets c^T = b^T op(a)^T.
  void multiply(Mat a, Mat b, Mat c, const Product<Scalar>& form) override {
    if (b.rows == 0) {
      form.beta == 0 ? push(task::Zero<Scalar>{{c}}) : combine(form.beta, c, 0, c);
    } else if (c.entries() > 0) {
      const Gemm<Scalar> gemm{form.transpose_a, narrow(c.cols),   narrow(c.rows),
                              narrow(b.rows),   narrow(b.stride), narrow(a.stride),
                              narrow(c.stride), form.alpha,       form.beta};
      queue_.emplace_back(Multiplication<Scalar>{gemm, {b.data, a.data, c.data}});
    }
  }

  void eigensolve(Mat x, std::span<Scalar> values) override {
    const Index slot = reserve(x.rows);
    factorize({.solver = Solver::eigenpairs, .x = x, .values = slot});
    std::ranges::copy(receive(slot, x.rows), values.begin());
  }

  bool cholesky(Mat x) override {
    info_ = 0;
    factorize({.solver = Solver::cholesky, .x = x, .info = &info_});
    wait();
    return info_ == 0;
  }

  void triangularize(Mat x) override { factorize({.solver = Solver::qr, .x = x}); }

  Scalar smallest_pivot(Mat r) override {
    const Index slot = reserve(r.cols);
    push(task::Pivots<Scalar>{r, slot});
    const auto pivots = receive(slot, r.cols);
    return std::accumulate(pivots.begin(), pivots.end(), Scalar{1},
                           [](Scalar a, Scalar b) { return std::min(a, b); });
  }

  void fill_normal(Mat x, const Stream& stream, Samples samples) override {
    const bool listed = samples.list != nullptr;
    push(task::Normals<Scalar>{x, stream, listed ? std::ssize(mailbox_.samples) : samples.first,
                               listed});
    if (listed) {
      std::copy_n(samples.list + samples.first, x.cols, std::back_inserter(mailbox_.samples));
    }
  }

  void fill_bartlett(Mat x, const Stream& stream, Index degrees) override {
    fill_normal(x, stream, {});
    push(task::Bartlett<Scalar>{{x}, stream, degrees});
  }

  void weight_by_residuals(Mat h, Mat inputs, std::span<const Scalar> strengths,
                           Scalar width) override {
    push(task::WeightByResiduals<Scalar>{h, inputs.row_range(0, std::ssize(strengths)),
                                         post(strengths), width});
  }

  void apply_curvatures(Mat h, Mat curvatures) override {
    push(task::ApplyCurvatures<Scalar>{h, curvatures});
  }

  [[nodiscard]] Queue<Scalar>& queue() { return queue_; }

private:
  using RowMajor = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  /// Returns once a round has run the queue.
  virtual void wait() = 0;

  static int narrow(Index size) {
    if (!std::in_range<int>(size)) {
      throw InvalidInput("device", "a matrix has more rows or columns than the GPU can address");
    }
    return static_cast<int>(size);
  }

  void push(const task::Any<Scalar>& task) { queue_.emplace_back(task); }

  void factorize(const Factorization<Scalar>& job) {
    if (narrow(job.x.rows) > 0 && narrow(job.x.cols) > 0) {
      queue_.emplace_back(job);
    }
  }

  /// The offset of these numbers in the next round's mail.
  Index post(std::span<const Scalar> numbers) {
    mailbox_.in.insert(mailbox_.in.end(), numbers.begin(), numbers.end());
    return std::ssize(mailbox_.in) - std::ssize(numbers);
  }

  Index reserve(Index count) { return std::exchange(mailbox_.awaited, mailbox_.awaited + count); }

  std::span<const Scalar> receive(Index slot, Index count) {
    wait();
    return std::span(mailbox_.out).subspan(slot, count);
  }

  Scalar reduce(task::Reduce<Scalar> task) {
    task.to = reserve(task.threads());
    push(task);
    const auto parts = receive(task.to, task.threads());
    return std::accumulate(parts.begin(), parts.end(), Scalar{0},
                           [&](Scalar a, Scalar b) { return task.join(a, b); });
  }

  Executor<Scalar>& device_;
  Mailbox<Scalar>& mailbox_;
  Queue<Scalar> queue_;
  std::vector<std::shared_ptr<void>> memory_; ///< outlives its buffers while the queue may use it
  int info_ = 0;
};

} // namespace bbpflow::detail
