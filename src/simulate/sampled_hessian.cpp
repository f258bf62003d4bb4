// H = (1/n) sum_l A_l (x) x_l x_l^T, with A = u u^T + s I (5.9).
#include "model/shape.hpp"
#include "simulate/crew.hpp"
#include "simulate/probe.hpp"

namespace bbpflow {
namespace detail {

class HessianKernel {
public:
  virtual ~HessianKernel() = default;
  /// With fewer than d rows in v, it is the block on those first coordinates.
  virtual Matrix apply(const MatrixRef& v) = 0;
  /// x_l^T v for each input, as rows.
  virtual Matrix hidden(const MatrixRef& v) = 0;
  virtual std::pair<Vector, Matrix> diagonalize() = 0;

  Index occupied_rows = 0; ///< of the weights
  Index dim = 0;
  Index width = 0;
  double trace = 0;
  Vector squared_lengths; ///< of the inputs
};

namespace {

Index panel_width(const Probe& probe) {
  return probe.device == Device::cpu ? 120 : 4096;
}

/// The inputs lie in panels of d rows. On the CPU a product uses each twice while it is in cache.
template <class Scalar>
class TypedKernel final : public HessianKernel {
public:
  TypedKernel(std::shared_ptr<Backend<Scalar>> backend, const Student& student, const Probe& probe)
      : backend_(std::move(backend)), samples_(probe.samples),
        panel_(std::min(samples_, panel_width(probe))) {
    const FrameState& state = student.state;
    dim = state.dim();
    width = state.width();
    occupied_rows = student.weights.rows();
    inputs_ = backend_->allocate((samples_ + panel_ - 1) / panel_ * dim, panel_);
    curvatures_ = backend_->allocate(samples_, width + 1);
    vector_ = backend_->allocate(dim, width);
    image_ = backend_->allocate(dim, width);
    hidden_ = backend_->allocate(samples_, width);
    const double unit = weight_unit(state.teacher());
    const Vector targets = draw(probe, state.teacher().strengths() / (unit * unit));

    const auto count = static_cast<double>(width);
    scale_ = unit * unit / static_cast<double>(samples_);
    Matrix weights = Matrix::Zero(dim, width);
    weights.topRows(student.weights.rows()) = student.weights / unit;
    const Matrix h = hidden(weights);
    const Vector residuals = h.rowwise().squaredNorm() / count - targets;
    host_curvatures_.resize(samples_, width + 1);
    host_curvatures_ << 2 / count * h, 2 / count * residuals;
    backend_->upload(host_curvatures_, curvatures_);
    trace = scale_ *
            squared_lengths.dot(4 / (count * count) * h.rowwise().squaredNorm() + 2 * residuals);
  }

  Matrix apply(const MatrixRef& v) override {
    const View<Scalar> vector = vector_.row_range(0, v.rows());
    const View<Scalar> image = image_.row_range(0, v.rows());
    backend_->upload(v, vector);
    for_each_panel([&](View<Scalar> panel, Index first) {
      const View<Scalar> inputs = panel.row_range(0, v.rows());
      const View<Scalar> rows = hidden_.row_range(0, inputs.cols);
      backend_->multiply(inputs, vector, rows, {.transpose_a = true});
      backend_->apply_curvatures(rows, curvatures_.row_range(first, inputs.cols));
      backend_->multiply(inputs, rows, image, {.beta = first == 0 ? Scalar{0} : 1});
    });
    return scale_ * backend_->download(image);
  }

  Matrix hidden(const MatrixRef& v) override {
    backend_->upload(v, vector_);
    for_each_panel([&](View<Scalar> inputs, Index first) {
      backend_->multiply(inputs, vector_, hidden_.row_range(first, inputs.cols),
                         {.transpose_a = true});
    });
    return backend_->download(hidden_);
  }

  std::pair<Vector, Matrix> diagonalize() override {
    const Index size = dim * width;
    require_memory(6 * matrix_bytes(size, size), "take the Hessian's extreme eigenpairs instead");
    const auto whole = backend_->allocate(size, size);
    const auto block = [&](Index b, Index c) {
      return whole.row_range(b * dim, dim).col_range(c * dim, dim);
    };
    // Block (b, c) is the sum of A_bc x x^T. So it is symmetric, and equals block (c, b).
    const auto rows = backend_->allocate(panel_, dim);
    const auto scaled = backend_->allocate(panel_, dim);
    for_each_panel([&](View<Scalar> inputs, Index first) {
      const Index count = inputs.cols;
      const auto curvatures = host_curvatures_.middleRows(first, count);
      backend_->transpose(inputs, rows.row_range(0, count));
      for (Index b = 0; b < width; ++b) {
        for (Index c = b; c < width; ++c) {
          const Eigen::VectorX<Scalar> factors =
              (curvatures.col(b).cwiseProduct(curvatures.col(c)) +
               (b == c ? 1.0 : 0.0) * curvatures.col(width))
                  .template cast<Scalar>();
          backend_->scale_rows({factors.data(), factors.data() + count}, rows.row_range(0, count),
                               0, scaled.row_range(0, count));
          backend_->multiply(inputs, scaled.row_range(0, count), block(b, c),
                             {.symmetric = true, .beta = 1});
        }
      }
    });
    for (Index b = 0; b < width; ++b) {
      for (Index c = 0; c < b; ++c) {
        backend_->combine(1, block(c, b), 0, block(b, c));
      }
    }
    Eigen::VectorX<Scalar> values(size);
    backend_->eigensolve(whole, {values.data(), values.data() + size});
    return {scale_ * values.template cast<double>(), backend_->download(whole).transpose()};
  }

private:
  template <class Work>
  void for_each_panel(const Work& work) const {
    for (Index first = 0; first < samples_; first += panel_) {
      work(inputs_.row_range(first / panel_ * dim, dim)
               .col_range(0, std::min(panel_, samples_ - first)),
           first);
    }
  }

  /// Returns the teacher's outputs.
  Vector draw(const Probe& probe, const Vector& strengths) {
    SampleOrder order = order_of(probe);
    order.begin_batch(probe.training_set ? 0 : probe.draw);
    const auto rows = backend_->allocate(panel_, dim);
    Vector targets(samples_);
    squared_lengths.resize(samples_);
    for_each_panel([&](View<Scalar> inputs, Index first) {
      backend_->fill_normal(inputs, order.stream(Purpose::batch), {first});
      backend_->transpose(inputs, rows.row_range(0, inputs.cols));
      squared_lengths.segment(first, inputs.cols) =
          backend_->squared_row_norms(rows.row_range(0, inputs.cols));
      targets.segment(first, inputs.cols) =
          backend_->download(inputs.row_range(0, strengths.size())).cwiseAbs2().transpose() *
          strengths;
    });
    return targets;
  }

  std::shared_ptr<Backend<Scalar>> backend_;
  Index samples_;
  Index panel_;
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
  const double entries =
      matrix_bytes(probe.samples + (2 * std::min(probe.samples, panel_width(probe))),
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

Index SampledHessian::dim() const {
  return kernel_->dim;
}

Index SampledHessian::occupied_rows() const {
  return kernel_->occupied_rows;
}

Matrix SampledHessian::block_times(const MatrixRef& rows) const {
  detail::require(rows.rows() >= 1 && rows.rows() <= dim() && rows.cols() == kernel_->width, "rows",
                  "must have 1 to d rows and P columns, but is {} x {}", rows.rows(), rows.cols());
  return kernel_->apply(rows);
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
