#include "support/fake_gpu.hpp"

#include "bbpflow/core/error.hpp"
#include "bbpflow/core/matrix.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>

#include <cstring>
#include <map>
#include <numeric>
#include <random>

namespace bbpflow::test {
namespace {

using detail::Stack;

/// A breach of the interface is a fault in the product, not one of those injected.
void demand(bool holds, const char* rule) {
  if (!holds) {
    throw std::logic_error(rule);
  }
}

template <class Scalar>
class FakeExecutor final : public detail::Executor<Scalar> {
public:
  FakeExecutor(FakeGpu::Faults faults, FakeGpu::Counts& counts)
      : faults_(faults), counts_(counts) {}

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    begin_call();
    demand(bytes > 0, "an empty allocation");
    const auto size = static_cast<long>(bytes);
    if (static_cast<double>(counts_.bytes_in_use + size) > faults_.capacity) {
      throw ComputationFailed("the fake GPU is out of memory");
    }
    counts_.bytes_in_use += size;
    auto* memory = new std::byte[bytes];
    std::memset(memory, 0xff, bytes);
    blocks_[memory + bytes] = memory;
    return {memory, [this, size](std::byte* block) {
              counts_.bytes_in_use -= size;
              blocks_.erase(block + size);
              delete[] block;
            }};
  }

  void copy_in(const void* host, void* to, std::size_t bytes) override {
    begin_call();
    std::memcpy(own(static_cast<std::byte*>(to), static_cast<Index>(bytes)), host, bytes);
  }

  void copy_out(const void* from, void* host, std::size_t bytes) override {
    begin_call();
    counts_.bytes_copied_out += static_cast<long>(bytes);
    std::memcpy(host, own(static_cast<const std::byte*>(from), static_cast<Index>(bytes)), bytes);
  }

  void run(const detail::task::Launch<Scalar>& launch) override {
    begin_call();
    demand(launch.count >= 1 && launch.count <= 65535 && launch.blocks >= 1, "an invalid grid");
    const Index width = Index{launch.blocks} * launch.block;
    // A stride that shares no factor with the grid's size visits each of its threads once.
    const Index threads = width * launch.count;
    auto stride = static_cast<Index>(random_() % threads);
    while (std::gcd(stride, threads) != 1) {
      ++stride;
    }
    std::visit(
        [&](auto* tasks) {
          own(tasks, launch.count);
          for (Index turn = 1; turn <= threads; ++turn) {
            const Index thread = turn * stride % threads;
            detail::task::run_share(tasks[thread / width], launch.mail, thread % width, width);
          }
        },
        launch.tasks);
  }

  void multiply(const detail::Gemm<Scalar>& form, Scalar* const* a, Scalar* const* b,
                Scalar* const* c, int count) override {
    begin_call();
    for (int i = 0; i < count; ++i) {
      demand(detail::is_aligned<Scalar>({own(a, count)[i], own(b, count)[i], own(c, count)[i]}),
             "a misaligned matrix in a batch");
      compute_product(form, a[i], b[i], c[i]);
    }
  }

  void multiply_one(const detail::Gemm<Scalar>& form, Scalar* a, Scalar* b, Scalar* c) override {
    begin_call();
    compute_product(form, a, b, c);
  }

  void eigensolve(const Stack<Scalar>& stack) override {
    solve_each(stack, [&](Matrix& x, int i) {
      const Eigen::SelfAdjointEigenSolver<Matrix> solver(x);
      x = solver.eigenvectors();
      window(stack.values + (Index{i} * stack.cols), stack.cols, 1, stack.cols) =
          solver.eigenvalues().template cast<Scalar>();
      return solver.info() == Eigen::Success;
    });
  }

  void cholesky(const Stack<Scalar>& stack) override {
    solve_each(stack, [](Matrix& x, int /*i*/) {
      const Eigen::LLT<Matrix> solver(x);
      x = solver.matrixL();
      x.triangularView<Eigen::StrictlyUpper>().setConstant(NAN); // cuSOLVER's scratch
      return solver.info() == Eigen::Success;
    });
  }

  void qr(const Stack<Scalar>& stack) override {
    solve_each(stack, [&](Matrix& x, int i) {
      own(own(stack.value_rows, stack.count)[i], stack.cols);
      x = Matrix(Eigen::HouseholderQR<Matrix>(x).matrixQR());
      return true;
    });
  }

private:
  using Window = Eigen::Map<Eigen::MatrixX<Scalar>, 0, Eigen::OuterStride<>>;

  static Matrix wide(const Window& x) { return x.template cast<double>(); }

  void compute_product(const detail::Gemm<Scalar>& form, Scalar* a, Scalar* b, Scalar* c) const {
    const Matrix right = form.transpose_b ? wide(window(b, form.n, form.k, form.ldb)).transpose()
                                          : wide(window(b, form.k, form.n, form.ldb));
    auto out = window(c, form.m, form.n, form.ldc);
    Matrix result = wide(window(a, form.m, form.k, form.lda)) * right *
                    (form.alpha * (1 + faults_.product_error));
    if (form.beta != 0) {
      result += form.beta * wide(out);
    }
    out = result.cast<Scalar>();
  }

  void begin_call() {
    if (++counts_.calls == faults_.failing_call) {
      throw ComputationFailed("the fake GPU failed as it was told to");
    }
  }

  template <class Value>
  Value* own(Value* first, Index count) const {
    const auto* begin = reinterpret_cast<const std::byte*>(first);
    const auto block = blocks_.upper_bound(begin);
    demand(count > 0 && block != blocks_.end() && block->second <= begin &&
               reinterpret_cast<const std::byte*>(first + count) <= block->first,
           "a range that is not the device's");
    return first;
  }

  Window window(Scalar* data, Index rows, Index cols, Index leading) const {
    demand(rows > 0 && cols > 0 && leading >= rows, "sizes that BLAS refuses");
    return {own(data, (leading * (cols - 1)) + rows), rows, cols, Eigen::OuterStride<>(leading)};
  }

  template <class Solve>
  void solve_each(const Stack<Scalar>& stack, const Solve& solve) {
    begin_call();
    for (int i = 0; i < stack.count; ++i) {
      Scalar* data = own(stack.matrices, stack.count)[i];
      demand(data == stack.data + (Index{i} * stack.rows * stack.cols), "a gap in a stack");
      auto matrix = window(data, stack.rows, stack.cols, stack.rows);
      Matrix x = wide(matrix);
      own(stack.infos, stack.count)[i] = solve(x, i) ? 0 : 1;
      matrix = x.cast<Scalar>();
    }
    if (++counts_.solver_calls == faults_.failing_solver) {
      stack.infos[stack.count - 1] = faults_.info;
    }
  }

  FakeGpu::Faults faults_;
  FakeGpu::Counts& counts_;
  std::map<const std::byte*, const std::byte*> blocks_; ///< from each one's end to its start
  std::minstd_rand random_;
};

} // namespace

double FakeGpu::free_bytes() const {
  return faults_.capacity - static_cast<double>(counts_.bytes_in_use);
}

std::unique_ptr<detail::Executor<float>> FakeGpu::open(float /*precision*/) const {
  return std::make_unique<FakeExecutor<float>>(faults_, counts_);
}

std::unique_ptr<detail::Executor<double>> FakeGpu::open(double /*precision*/) const {
  return std::make_unique<FakeExecutor<double>>(faults_, counts_);
}

} // namespace bbpflow::test
