// Which filter the present gradient's spectrum asks for (sections 6 and 7).
#pragma once

#include "bbpflow/model/filter.hpp"
#include "bbpflow/model/frame_state.hpp"
#include "bbpflow/spectra/operator.hpp"
#include "bbpflow/spectra/spectrum.hpp"

namespace bbpflow {

/// Measures on a gradient's singular values. The bulk has them all, and the signal their residues.
struct SignalAndBulk {
  SpectralMeasure signal;
  SpectralMeasure bulk;
};

/// From the outliers and the density that gradient_spectrum() predicts for this width.
[[nodiscard]] SignalAndBulk signal_and_bulk(const Spectrum& gradient, Index width);

/// From the mean field's gradient at any batch. A residue is the share of a singular direction that
/// turns the student's span, so a mode counts before it is an outlier.
[[nodiscard]] SignalAndBulk signal_and_bulk(const FrameState& state, Index batch);

struct DenoiserOptions {
  enum class Source {
    mean_field,
    outliers ///< slower, and it needs a batch of 8 d
  };

  Source source = Source::mean_field;
  double bandwidth = 0.3; ///< of the Gaussian that smooths both measures, in log sigma
};

/// A line through log R against log sigma (7.1), weighted by the signal.
struct LogLine {
  double low = 0; ///< the range of sigma
  double high = 0;
  double slope = 0;
  double curvature = 0;
  double misfit = 0; ///< the root mean square error
};

struct AmpProjection {
  LogLine whole;
  std::vector<LogLine> blocks; ///< just that, if R is log-linear

  /// The slope within [0, 1].
  [[nodiscard]] double exponent() const;
};

/// The smoothed ratio R of signal to bulk, on a grid of singular values.
class Denoiser {
public:
  /// At three or more increasing values, each with its mass of the bulk. `eps` is the power
  /// filter's.
  Denoiser(const Vector& values, const Vector& bulk, const Vector& ratio, double eps = 0);
  /// Without any signal R is taken as sigma, which leaves the gradient as it is.
  [[nodiscard]] static Denoiser smoothed(const SignalAndBulk& measures, double bandwidth,
                                         double eps = 0);
  [[nodiscard]] static Denoiser at(const FrameState& state, Index batch, double eps = 0,
                                   const DenoiserOptions& options = {});

  [[nodiscard]] Vector values() const { return log_values_.exp(); }
  [[nodiscard]] Vector bulk() const { return bulk_; }   ///< of unit mass
  [[nodiscard]] Vector ratio() const { return ratio_; } ///< with a unit mean square under the bulk

  /// The Rayleigh quotient (6.1) of a filter, over that of R itself: at most 1.
  [[nodiscard]] double quotient(const std::function<double(double)>& filter) const;
  /// J(a) of (6.2), which is zero if R is that power.
  [[nodiscard]] double cost(double exponent) const;
  /// L_S and L_B. The matching equation (6.8) equates them, and dJ/da = 2 (L_B - L_S).
  [[nodiscard]] double signal_scale(double exponent) const;
  [[nodiscard]] double bulk_scale(double exponent) const;
  /// The least J: a root of (6.8), or an end.
  [[nodiscard]] double best_exponent() const;

  /// A block is straight if its misfit is within `tolerance`.
  [[nodiscard]] AmpProjection projection(double tolerance = 0.1) const;

  // On the bulk, these have the mean square of the power filter at the exponent that they are
  // called with. Above the grid they are constant, and below it linear.

  /// Continuous, with each block's slope within [0, 1] as its exponent.
  [[nodiscard]] CustomFilter blockwise_filter(double tolerance = 0.1) const;
  [[nodiscard]] CustomFilter full_filter() const;

private:
  using Array = Eigen::ArrayXd;

  /// The power filter on the grid, over its value at the top if eps were zero.
  [[nodiscard]] Array power(double exponent) const;
  [[nodiscard]] double quotient_of(const Array& filter) const;
  [[nodiscard]] CustomFilter filter_through(const Array& logarithms) const;

  Array log_values_;
  Array softened_; ///< log sqrt(sigma^2 + eps^2)
  Array bulk_;
  Array ratio_;
};

} // namespace bbpflow
