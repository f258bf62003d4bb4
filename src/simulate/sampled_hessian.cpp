// H = (1/n) sum_l A_l (x) x_l x_l^T, with A = u u^T + s I (5.9).
#include "model/shape.hpp"
#include "simulate/crew.hpp"
#include "simulate/probe.hpp"

namespace bbpflow {
namespace detail {

class HessianKernel {
public:
  virtual ~HessianKernel() = default;
  virtual Matrix apply(const MatrixRef& v) = 0;
  /// x_l^T v for each input, as rows.
  virtual Matrix hidden(const MatrixRef& v) = 0;
  virtual std::pair<Vector, Matrix> diagonalize() = 0;

  Index dim = 0;
  Index width = 0;
  double trace = 0;
  Vector squared_lengths; ///< of the inputs
};

namespace {

template <class Scalar>
class TypedKernel final : public HessianKernel {
public:
  TypedKernel(std::shared_ptr<Backend<Scalar>> backend, const Student& student, const Probe& probe)
      : backend_(std::move(backend)), samples_(probe.samples),
        on_host_(probe.device == Device::cpu) {
    const FrameState& state = student.state;
    dim = state.dim();
    width = state.width();
    inputs_ = backend_->allocate(samples_, dim);
    curvatures_ = backend_->allocate(samples_, width + 1);
    vector_ = backend_->allocate(dim, width);
    image_ = backend_->allocate(dim, width);
    hidden_ = backend_->allocate(samples_, width);
    draw(probe);

    const auto count = static_cast<double>(width);
    const double unit = weight_unit(state.teacher());
    scale_ = unit * unit / static_cast<double>(samples_);
    Matrix weights = Matrix::Zero(dim, width);
    weights.topRows(student.weights.rows()) = student.weights / unit;
    const Matrix h = hidden(weights);
    const Matrix teacher = backend_->download(inputs_.col_range(0, state.modes()));
    const Vector residuals = h.rowwise().squaredNorm() / count -
                             teacher.cwiseAbs2() * state.teacher().strengths() / (unit * unit);
    host_curvatures_.resize(samples_, width + 1);
    host_curvatures_ << 2 / count * h, 2 / count * residuals;
    backend_->upload(host_curvatures_, curvatures_);
    trace = scale_ *
            squared_lengths.dot(4 / (count * count) * h.rowwise().squaredNorm() + 2 * residuals);
  }

  // On the CPU each block of inputs is used twice while it is in cache.
  Matrix apply(const MatrixRef& v) override {
    const Index block = on_host_ ? std::clamp<Index>((1 << 19) / dim, 16, 256) : samples_;
    backend_->upload(v, vector_);
    for_each_block(block, [&](Index first, Index count) {
      const View<Scalar> inputs = inputs_.row_range(first, count);
      const View<Scalar> rows = hidden_.row_range(0, count);
      backend_->multiply(inputs, vector_, rows, {});
      backend_->apply_curvatures(rows, curvatures_.row_range(first, count));
      backend_->multiply(inputs, rows, image_,
                         {.transpose_a = true, .beta = first == 0 ? Scalar{0} : 1});
    });
    return scale_ * backend_->download(image_);
  }

  Matrix hidden(const MatrixRef& v) override {
    backend_->upload(v, vector_);
    backend_->multiply(inputs_, vector_, hidden_, {});
    return backend_->download(hidden_);
  }

  std::pair<Vector, Matrix> diagonalize() override {
    const Index size = dim * width;
    require_memory(6 * matrix_bytes(size, size), "take the Hessian's extreme eigenpairs instead");
    constexpr Index block = 512;
    const auto whole = backend_->allocate(size, size);
    const auto shared = backend_->allocate(dim, dim);
    const auto rows = backend_->allocate(block, size + dim);
    for_each_block(block, [&](Index first, Index count) {
      const View<Scalar> inputs = inputs_.row_range(first, count);
      const View<Scalar> scaled = rows.row_range(0, count);
      for (Index b = 0; b <= width; ++b) { // the rows u (x) x, and beside them s x
        const Eigen::VectorX<Scalar> factors =
            host_curvatures_.col(b).segment(first, count).template cast<Scalar>();
        backend_->scale_rows({factors.data(), factors.data() + count}, inputs, 0,
                             scaled.col_range(b * dim, dim));
      }
      const Product<Scalar> sum{.transpose_a = true, .symmetric = true, .beta = 1};
      backend_->multiply(scaled.col_range(0, size), scaled.col_range(0, size), whole, sum);
      backend_->multiply(inputs, scaled.col_range(size, dim), shared, sum);
    });
    for (Index b = 0; b < width; ++b) {
      backend_->combine(1, shared, 1, whole.row_range(b * dim, dim).col_range(b * dim, dim));
    }
    Eigen::VectorX<Scalar> values(size);
    backend_->eigensolve(whole, {values.data(), values.data() + size});
    return {scale_ * values.template cast<double>(), backend_->download(whole).transpose()};
  }

private:
  template <class Work>
  void for_each_block(Index block, const Work& work) const {
    for (Index first = 0; first < samples_; first += block) {
      work(first, std::min(block, samples_ - first));
    }
  }

  void draw(const Probe& probe) {
    constexpr Index block = 64;
    SampleOrder order = order_of(probe);
    order.begin_batch(probe.training_set ? 0 : probe.draw);
    const auto columns = backend_->allocate(dim, on_host_ ? block : std::min(samples_, 64 * block));
    for_each_block(columns.cols, [&](Index first, Index count) {
      backend_->fill_normal(columns.col_range(0, count), order.stream(Purpose::batch), {first});
      backend_->transpose(columns.col_range(0, count), inputs_.row_range(first, count));
    });
    squared_lengths = backend_->squared_row_norms(inputs_);
  }

  std::shared_ptr<Backend<Scalar>> backend_;
  Index samples_;
  bool on_host_;
  double scale_ = 1;
  Matrix host_curvatures_; ///< u and s, in a row for each input
  Buffer<Scalar> inputs_;
  Buffer<Scalar> curvatures_;
  Buffer<Scalar> vector_;
  Buffer<Scalar> image_;
  Buffer<Scalar> hidden_;
};

} // namespace

Footprint hessian_footprint(const FrameState& state, const Probe& probe) {
  const SimulationOptions options = as_batch(probe);
  require(probe.precision != Precision::extended, "precision", "a probe runs in double or float");
  const Index columns = state.width() + state.modes() + 16;
  const Index dense = std::min(state.dim(), largest_dense_hessian / state.width()) * state.width();
  const double entries = matrix_bytes(probe.samples + std::min<Index>(probe.samples, 4096),
                                      state.dim() + (2 * columns)) +
                         (6 * matrix_bytes(dense, dense + 256));
  const Footprint bytes{.backend = options.precision == Precision::float32 ? entries / 2 : entries,
                        .host = (4 * matrix_bytes(probe.samples, columns)) +
                                (2 * matrix_bytes(dense, dense)) +
                                (200 * matrix_bytes(state.dim(), state.width()))};
  require_memory(
      probe.device == Device::cpu ? bytes.total() : bytes.host,
      "a sampled Hessian holds its d x n inputs, so reduce the dimension or the samples");
  return bytes;
}

SampledHessian hessian_on(const AnyBackend& backend, const Student& student, const Probe& probe) {
  return std::visit(
      [&]<class Scalar>(const std::shared_ptr<Backend<Scalar>>& typed) {
        return SampledHessian(std::make_shared<TypedKernel<Scalar>>(typed, student, probe));
      },
      backend);
}

} // namespace detail

SampledHessian::SampledHessian(const Student& student, const Probe& probe)
    : SampledHessian(detail::hessian_on(
          detail::Crew(detail::as_batch(probe), 1, detail::hessian_footprint(student.state, probe))
              .lone_backend(),
          student, probe)) {}

Index SampledHessian::size() const {
  return kernel_->dim * kernel_->width;
}

Vector SampledHessian::operator()(const Vector& vector) const {
  detail::require(vector.size() == size(), "vector", "has {} entries, not d P = {}", vector.size(),
                  size());
  return kernel_->apply(Eigen::Map<const Matrix>(vector.data(), kernel_->dim, kernel_->width))
      .reshaped();
}

double SampledHessian::trace() const {
  return kernel_->trace;
}

double SampledHessian::mass_on_one_input(const Vector& vector) const {
  detail::require(vector.size() == size(), "vector", "has {} entries, not d P = {}", vector.size(),
                  size());
  const Matrix rows =
      kernel_->hidden(Eigen::Map<const Matrix>(vector.data(), kernel_->dim, kernel_->width));
  return rows.rowwise().squaredNorm().cwiseQuotient(kernel_->squared_lengths).maxCoeff();
}

std::pair<Vector, Matrix> SampledHessian::diagonalize() const {
  return kernel_->diagonalize();
}

} // namespace bbpflow
