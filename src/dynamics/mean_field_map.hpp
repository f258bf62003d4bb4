// One step. A batch's gradient has the mean G and, over its d rows, the column covariance
//   S = c Y^T (2R + 4 tau E + 8 E^2) Y,  c = 4d / (P^2 B).
// With G^T G + S = V diag(h) V^T, the update has the mean U = G V diag(<K phi(K)> / h) V^T and the
// second moment V diag(<K phi(K)^2>) V^T. What that exceeds U^T U by joins the bulk.
#pragma once

#include "bbpflow/dynamics/mean_field.hpp"

#include <memory>

namespace bbpflow::detail {

class MeanFieldMap {
public:
  virtual ~MeanFieldMap() = default;

  /// Returns the squared norm of the noise that it adds, or nothing if the weights blow up.
  virtual std::optional<double> step(const Control& control) = 0;

  [[nodiscard]] virtual double risk() const = 0;
  [[nodiscard]] virtual Vector overlaps() const = 0;
  /// |W^T theta_i|^2 for the P strongest modes.
  [[nodiscard]] virtual Vector alignments() const = 0;
  [[nodiscard]] virtual FrameState state() const = 0;
};

/// One that can also be set to another factor of the start's shape and full rank.
class RestartableMap : public MeanFieldMap {
public:
  virtual void restart(const Matrix& factor) = 0;
};

/// G^T G + S = A^T A + B^T B, with A = gradient G + mixed Y and B = weights Y.
struct MomentFactors {
  double gradient;
  double mixed;
  double weights;
};

/// From tau = tr E and the risk.
[[nodiscard]] MomentFactors moment_factors(double trace, double risk, Index dim, Index width,
                                           Index batch);

/// The options must outlive the map.
[[nodiscard]] std::unique_ptr<RestartableMap> make_map(const FrameState& start,
                                                       const MeanFieldOptions& options);
[[nodiscard]] std::unique_ptr<MeanFieldMap> make_map(const SeparatedState& start,
                                                     const MeanFieldOptions& options);

} // namespace bbpflow::detail
