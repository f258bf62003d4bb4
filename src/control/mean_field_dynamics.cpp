// The mean-field map in the coordinates of M and a triangular L. Its costate comes from central
// differences of single steps, two for each coordinate, which is why the student must be narrow.
#include "control/cost_meter.hpp"
#include "control/dynamics.hpp"
#include "core/singular_system.hpp"
#include "dynamics/mean_field_map.hpp"
#include "model/row_space.hpp"
#include "model/shape.hpp"

namespace bbpflow::detail {
namespace {

constexpr double most_coordinates = 500;
constexpr double most_work = 2e6;

double coordinates_of(Index width, Index modes) {
  return static_cast<double>(width) *
         (static_cast<double>(modes) + (static_cast<double>(width + 1) / 2));
}

Vector step_times(const ControlProblem& problem) {
  const FrameState& start = std::get<MeanFieldProblem>(problem.theory).start;
  const double coordinates = coordinates_of(start.width(), start.modes());
  require(coordinates <= most_coordinates, "width",
          "a sweep of the mean field takes P (k + (P + 1)/2) up to {}, but it is {}; the Volterra "
          "equation takes any size, from --chi0 with eps = 0 and a cost of the risk alone",
          most_coordinates, coordinates);
  const Index most_steps = most_mean_field_steps(start.width(), start.modes());
  require(problem.steps <= most_steps, "steps",
          "a sweep of the mean field takes up to {} at this width", most_steps);
  require_room(start.dim(), start.width(), start.modes());
  require(thin_svd(start.bulk_factor()).values.size() == start.width(), "start",
          "needs full rank outside the teacher's span for a sweep");
  return Vector::LinSpaced(problem.steps + 1, 0, problem.eta * static_cast<double>(problem.steps));
}

class MeanFieldDynamics final : public Dynamics {
public:
  MeanFieldDynamics(const ControlProblem& problem, const DenoiserOptions& denoiser)
      : Dynamics(step_times(problem)), problem_(problem),
        given_(std::get<MeanFieldProblem>(problem.theory)), denoiser_(denoiser),
        options_{.eps = given_.eps, .batch = given_.batch}, map_(make_map(given_.start, options_)),
        factors_(steps() + 1), costates_(steps()), exponents_(steps()) {
    factors_[0] = triangular(given_.start.factor());
  }

  [[nodiscard]] double sample_time(Index step) const override { return times()[step]; }

  double forward(const Chooser& choose) override {
    CostMeter meter(problem_, given_.start.width());
    for (Index step = 0;; ++step) {
      if (meter.wants(step)) {
        meter.observe(step, state(factors_[step]));
      }
      if (step == steps()) {
        break;
      }
      exponents_[step] = choose(step);
      factors_[step + 1] = next(factors_[step], exponents_[step]);
      if (!factors_[step + 1].allFinite()) {
        return HUGE_VAL;
      }
    }
    slopes_ = meter.slopes();
    return meter.cost();
  }

  Vector backward() override {
    const Matrix& last = factors_.back();
    // The risk's derivative is the population gradient.
    Matrix costate = risk_slope(problem_, state(last).risk()) * state(last).gradient();
    Vector gradient(steps());
    for (Index step = steps() - 1; step >= 0; --step) {
      costates_[step] = costate + through_margins(step + 1);
      const auto& weights = costates_[step];
      if (weights.isZero(0)) {
        gradient[step] = 0;
        continue;
      }
      constexpr double nudge = 1e-4;
      const double middle = std::clamp(exponents_[step], nudge, 1 - nudge);
      const double below = price(step, middle - nudge);
      const double above = price(step, middle + nudge);
      const double bend =
          middle == exponents_[step] ? 0 : above + below - (2 * price(step, middle));
      gradient[step] = ((above - below) / 2 + bend * (exponents_[step] - middle) / nudge) / nudge;
      costate = derivative(factors_[step], 1e-5, [&](const Matrix& factor) {
        return weights.cwiseProduct(next(factor, exponents_[step]) - factors_[step + 1]).sum();
      });
    }
    return gradient;
  }

  double price(Index step, double exponent) override {
    const double value =
        costates_[step].cwiseProduct(next(factors_[step], exponent) - factors_[step]).sum();
    return std::isfinite(value) ? value : 1e100;
  }

  Denoiser denoiser(Index step) override {
    return Denoiser::at(state(factors_[step]), given_.batch, given_.eps, denoiser_);
  }
  Vector outstanding(Index step) override { return detail::outstanding(state(factors_[step])); }

private:
  [[nodiscard]] FrameState state(const Matrix& factor) const {
    return {given_.start.teacher(), given_.start.dim(), factor};
  }

  [[nodiscard]] static Matrix triangular(Matrix factor) {
    if (auto bulk = factor.bottomRows(factor.cols());
        !bulk.isUpperTriangular(0) || bulk.diagonal().minCoeff() < 0) {
      bulk = triangular_factor(bulk);
    }
    return factor;
  }

  /// Not finite if the step blows up.
  Matrix next(const Matrix& factor, double exponent) {
    map_->restart(factor);
    return map_->step({exponent, problem_.eta}) ? triangular(map_->state().factor())
                                                : Matrix(NAN * factor);
  }

  /// The finest scale of the state is that of its bulk.
  template <class Function>
  [[nodiscard]] Matrix derivative(Matrix factor, double relative_nudge,
                                  const Function& function) const {
    const Index modes = given_.start.modes();
    const double nudge = relative_nudge * std::max(factor.bottomRows(factor.cols()).norm() /
                                                       static_cast<double>(factor.cols()),
                                                   1e-8 * factor.norm());
    Matrix result = Matrix::Zero(factor.rows(), factor.cols());
    for (Index col = 0; col < factor.cols(); ++col) {
      for (Index row = 0; row <= modes + col; ++row) {
        const double entry = factor(row, col);
        factor(row, col) = entry + nudge;
        const double above = function(factor);
        factor(row, col) = entry - nudge;
        result(row, col) = (above - function(factor)) / (2 * nudge);
        factor(row, col) = entry;
      }
    }
    return result;
  }

  [[nodiscard]] Matrix through_margins(Index step) const {
    Matrix sum = Matrix::Zero(factors_[0].rows(), factors_[0].cols());
    for (const Margin margin : all_margins) {
      Vector weights = Vector::Zero(given_.start.modes());
      for (const CostMeter::Slope& slope : slopes_) {
        weights[slope.mode] += slope.step == step && slope.margin == margin ? slope.value : 0;
      }
      if (!weights.isZero(0)) {
        sum += derivative(factors_[step], 1e-6, [&](const Matrix& factor) {
          return weights.dot(margins(margin, state(factor), problem_.cost.samples));
        });
      }
    }
    return sum;
  }

  const ControlProblem& problem_;
  const MeanFieldProblem& given_;
  DenoiserOptions denoiser_;
  MeanFieldOptions options_;
  std::unique_ptr<RestartableMap> map_;
  std::vector<Matrix> factors_;
  std::vector<Matrix> costates_; ///< of each step's result
  Vector exponents_;
  std::vector<CostMeter::Slope> slopes_;
};

} // namespace

Index most_mean_field_steps(Index width, Index modes) {
  const double coordinates = coordinates_of(width, modes);
  return coordinates <= most_coordinates ? static_cast<Index>(most_work / coordinates) : 0;
}

std::unique_ptr<Dynamics> mean_field_dynamics(const ControlProblem& problem,
                                              const DenoiserOptions& denoiser) {
  return std::make_unique<MeanFieldDynamics>(problem, denoiser);
}

} // namespace bbpflow::detail
