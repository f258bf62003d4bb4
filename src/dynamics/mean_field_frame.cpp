// The mean-field map on any frame state.
#include "core/singular_system.hpp"
#include "dynamics/mean_field_map.hpp"
#include "model/noise_equivalent.hpp"
#include "model/population_gradient.hpp"
#include "model/row_space.hpp"
#include "model/shape.hpp"

namespace bbpflow::detail {
namespace {

class FrameMap final : public RestartableMap {
public:
  FrameMap(const FrameState& start, const MeanFieldOptions& options)
      : options_(options), space_(start), state_(start), risk_(start.risk()),
        strongest_(start.teacher().strongest(start.width())),
        blow_up_(blow_up_size(start.teacher(), start.width(), start.factor().squaredNorm())),
        rank_(space_.factor().cols()), rows_(start.modes() + rank_),
        population_(*backend_, start.teacher(), start.width(), rows_, rank_),
        system_(*backend_, 2 * rows_, rank_), factor_(backend_->allocate(rows_, rank_)),
        gradient_(backend_->allocate(rows_, rank_)), update_(backend_->allocate(rows_, rank_)),
        stack_(backend_->allocate(2 * rows_, rank_)), scaled_(backend_->allocate(rank_, rank_)),
        square_(backend_->allocate(rank_, rank_)) {
    backend_->upload(fit_rows(space_.factor(), start.modes(), rows_), factor_);
  }

  std::optional<double> step(const Control& control) override {
    if (!decompose_second_moment()) {
      return std::nullopt;
    }
    if (system_.squares().empty()) {
      return 0;
    }
    const double unit = system_.unit();
    const Vector variances =
        Eigen::Map<const Vector>(system_.squares().data(), std::ssize(system_.squares()));
    const FilterGains gains = filter_gains({variances, state_.dim(), options_.batch},
                                           control.exponent, std::pow(options_.eps / unit, 2));
    const double length = control.eta * std::pow(unit, control.exponent);
    const Vector second_moments = length * length * variances.cwiseProduct(gains.square);

    in_singular_basis(length / unit * gains.mean);
    backend_->multiply(gradient_, square_, update_, {});
    backend_->combine(-1, update_, 1, factor_);
    const double noise = second_moments.sum() - backend_->squared_norm(update_);
    if (!(backend_->squared_norm(factor_) + noise <= blow_up_)) {
      return std::nullopt;
    }

    const View<double> bulk = factor_.row_range(state_.modes(), rank_);
    in_singular_basis(second_moments);
    backend_->multiply(update_, update_, square_,
                       {.transpose_a = true, .symmetric = true, .alpha = -1, .beta = 1});
    backend_->multiply(bulk, bulk, square_, {.transpose_a = true, .symmetric = true, .beta = 1});
    take_root(bulk);
    measure(backend_->download(factor_));
    return noise;
  }

  void restart(const Matrix& factor) override {
    backend_->upload(factor, factor_);
    measure(factor);
  }

  [[nodiscard]] double risk() const override { return risk_; }
  [[nodiscard]] Vector overlaps() const override { return state_.overlaps(); }
  [[nodiscard]] Vector alignments() const override {
    return state_.factor()(std::span(strongest_), Eigen::all).rowwise().squaredNorm();
  }
  [[nodiscard]] FrameState state() const override { return state_; }

private:
  void measure(const Matrix& factor) {
    state_ = space_.state(factor);
    risk_ = state_.risk();
  }

  bool decompose_second_moment() {
    population_.compute(factor_, gradient_);
    const MomentFactors mix =
        moment_factors(state_.error_trace(), risk_, state_.dim(), state_.width(), options_.batch);
    backend_->combine(mix.gradient, gradient_, 0, stack_.row_range(0, rows_));
    backend_->combine(mix.mixed, factor_, 1, stack_.row_range(0, rows_));
    backend_->combine(mix.weights, factor_, 0, stack_.row_range(rows_, rows_));
    return system_.compute(stack_);
  }

  /// square = V diag(values) V^T.
  void in_singular_basis(const Vector& values) {
    const View<double> scaled = scaled_.row_range(0, values.size());
    backend_->scale_rows({values.data(), static_cast<std::size_t>(values.size())}, system_.right(),
                         0, scaled);
    backend_->multiply(system_.right(), scaled, square_, {.transpose_a = true, .symmetric = true});
  }

  /// root^T root = square, which rounding may have left a little indefinite.
  void take_root(View<double> root) {
    backend_->combine(1, square_, 0, root);
    if (!backend_->cholesky(root)) {
      std::vector<double> values(rank_);
      backend_->eigensolve(square_, values);
      for (double& value : values) {
        value = std::sqrt(std::max(value, 0.0));
      }
      backend_->scale_rows(values, square_, 0, root);
    }
  }

  const MeanFieldOptions& options_;
  RowSpace space_;
  FrameState state_;
  double risk_;
  std::vector<Index> strongest_;
  double blow_up_;
  Index rank_;
  Index rows_;

  std::unique_ptr<Backend<double>> backend_ = make_cpu_backend<double>();
  PopulationGradient<double> population_;
  SingularSystem<double> system_;
  Buffer<double> factor_;
  Buffer<double> gradient_;
  Buffer<double> update_;
  Buffer<double> stack_;
  Buffer<double> scaled_;
  Buffer<double> square_;
};

} // namespace

std::unique_ptr<RestartableMap> make_map(const FrameState& start, const MeanFieldOptions& options) {
  require_memory(2 * state_bytes(start.dim(), start.width(), start.modes()),
                 "reduce the width or the number of modes");
  return std::make_unique<FrameMap>(start, options);
}

} // namespace bbpflow::detail
