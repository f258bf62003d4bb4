#include "core/backend.hpp"

#include "core/cpu/factorizations.hpp"
#include "core/cpu/kernels.hpp"
#include "core/cpu/transpose.hpp"
#include "core/random.hpp"

#include <numeric>

namespace bbpflow::detail {

namespace {

template <class Scalar>
class CpuBackend final : public Backend<Scalar> {
public:
  using Mat = View<Scalar>;

  explicit CpuBackend(int threads) : threads_(threads) {}

  Buffer<Scalar> allocate(Index rows, Index cols) override {
    return allocate_on_host<Scalar>(rows, cols);
  }
  // Eigen's matrices go by columns, and ours by rows.
  void upload(const MatrixRef& from, Mat to) override {
    if constexpr (std::is_same_v<Scalar, double>) {
      transpose({const_cast<double*>(from.data()), from.cols(), from.rows(), from.outerStride()},
                to);
    } else {
      as_eigen(to) = from.cast<Scalar>();
    }
  }

  Matrix download(Mat from) override {
    if constexpr (std::is_same_v<Scalar, double>) {
      Matrix to(from.rows, from.cols);
      transpose(from, {to.data(), from.cols, from.rows, from.rows});
      return to;
    }
    return as_eigen(from).template cast<double>();
  }

  void combine(Scalar alpha, Mat x, Scalar beta, Mat y) override {
    for (Index i = 0; i < x.rows; ++i) {
      combine_row(alpha, x.row(i), beta, y.row(i), x.cols);
    }
  }

  void scale_rows(std::span<const Scalar> factors, Mat x, Scalar beta, Mat y) override {
    for (Index i = 0; i < x.rows; ++i) {
      combine_row(factors[i], x.row(i), beta, y.row(i), x.cols);
    }
  }

  void transpose(Mat from, Mat to) override { detail::transpose(from, to); }

  Scalar squared_norm(Mat x) override {
    Pack<Scalar> sum{};
    for (Index i = 0; i < x.rows; ++i) {
      sum += squares(x.row(i), x.cols);
    }
    return sum_lanes<Scalar>(sum);
  }

  Vector squared_row_norms(Mat x) override {
    return Vector::NullaryExpr(x.rows, [&](Index i) {
      return static_cast<double>(sum_lanes<Scalar>(squares(x.row(i), x.cols)));
    });
  }

  Scalar largest_magnitude(Mat x) override {
    Pack<Scalar> largest{};
    Pack<Scalar> zero_if_finite{};
    for (Index i = 0; i < x.rows; ++i) {
      for (Index col = 0; col < x.cols; col += lanes<Scalar>) {
        const auto entries = first_lanes<Scalar>(load(x.row(i) + col), x.cols - col);
        const auto absolute = entries < 0 ? -entries : entries;
        largest = absolute > largest ? absolute : largest;
        zero_if_finite += Scalar{0} * entries;
      }
    }
    return fold_lanes<Scalar>(largest, [](Scalar a, Scalar b) { return std::max(a, b); }) +
           sum_lanes<Scalar>(zero_if_finite);
  }

  void multiply(Mat a, Mat b, Mat c, const Product<Scalar>& form) override {
    detail::multiply(a, b, c, form, threads_);
  }

  void eigensolve(Mat x, std::span<Scalar> values) override {
    eigensolver_.solve(x, values, threads_);
  }

  bool cholesky(Mat x) override {
    if constexpr (simulates) {
      return detail::cholesky(x);
    }
    unsupported();
  }

  void triangularize(Mat x) override {
    if constexpr (simulates) {
      return detail::triangularize(x);
    }
    unsupported();
  }

  Scalar smallest_pivot(Mat r) override {
    Scalar smallest = 1;
    for (Index j = 0; j < r.cols; ++j) {
      const Scalar pivot = r.row(j)[j] * r.row(j)[j];
      const Scalar column = as_eigen(r).col(j).head(j + 1).squaredNorm();
      smallest = std::min(smallest, pivot > 0 ? pivot / column : 0);
    }
    return smallest;
  }

  void fill_normal(Mat x, const Stream& stream, Samples samples) override {
    if constexpr (simulates) {
      return detail::fill_normal(x, stream, samples, threads_);
    }
    unsupported();
  }

  void fill_bartlett(Mat x, const Stream& stream, Index degrees) override {
    fill_normal(x, stream, {});
    for (Index i = 0; i < x.rows; ++i) {
      std::fill_n(x.row(i), i, Scalar{0});
      x.row(i)[i] = static_cast<Scalar>(
          chi(stream, static_cast<std::uint32_t>(i), static_cast<double>(degrees - i)));
    }
  }

  void weight_by_residuals(Mat h, Mat inputs, std::span<const Scalar> strengths,
                           Scalar width) override {
    const Scalar inverse_width = 1 / width;
    for (Index first = 0; first < h.rows; first += lanes<Scalar>) {
      Pack<Scalar> sum{};
      for (Index i = 0; i < std::ssize(strengths); ++i) {
        const Pack<Scalar> coordinate = load(inputs.row(i) + first);
        sum += strengths[i] * coordinate * coordinate;
      }
      Scalar targets[lanes<Scalar>];
      store(targets, sum);
      for (Index j = first; j < std::min(h.rows, first + lanes<Scalar>); ++j) {
        const Scalar output = sum_lanes<Scalar>(squares(h.row(j), h.cols)) * inverse_width;
        combine_row(output - targets[j - first], h.row(j), 0, h.row(j), h.cols);
      }
    }
  }

  void apply_curvatures(Mat h, Mat curvatures) override {
    for (Index i = 0; i < h.rows; ++i) {
      const Scalar* u = curvatures.row(i);
      const Scalar along = std::inner_product(u, u + h.cols, h.row(i), Scalar{0});
      combine_row(along, u, u[h.cols], h.row(i), h.cols);
    }
  }

private:
  /// Extended precision serves the flow alone, which neither draws nor factorises.
  static constexpr bool simulates = !std::is_same_v<Scalar, long double>;
  [[noreturn]] static void unsupported() {
    throw std::logic_error("simulation kernels exist in float and double only");
  }

  [[gnu::always_inline]] static void combine_row(Scalar alpha, const Scalar* x, Scalar beta,
                                                 Scalar* y, Index count) {
    for (Index col = 0; col < count; col += lanes<Scalar>) {
      const Pack<Scalar> scaled = alpha * load(x + col);
      store_first(y + col, beta == 0 ? scaled : scaled + (beta * load(y + col)), count - col);
    }
  }

  [[gnu::always_inline]] static Pack<Scalar> squares(const Scalar* x, Index count) {
    Pack<Scalar> sum{};
    for (Index col = 0; col < count; col += lanes<Scalar>) {
      const auto entries = first_lanes<Scalar>(load(x + col), count - col);
      sum += entries * entries;
    }
    return sum;
  }

  int threads_;
  SymmetricEigensolver<Scalar> eigensolver_;
};

} // namespace

template <class Scalar>
std::unique_ptr<Backend<Scalar>> make_cpu_backend(int threads) {
  return std::make_unique<CpuBackend<Scalar>>(threads);
}

template std::unique_ptr<Backend<float>> make_cpu_backend(int);
template std::unique_ptr<Backend<double>> make_cpu_backend(int);
template std::unique_ptr<Backend<long double>> make_cpu_backend(int);

} // namespace bbpflow::detail
