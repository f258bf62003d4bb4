#pragma once

#include "longtail/long_tailed_set.hpp"

namespace bbpflow::detail {

/// Measures a network's loss landscape, class by class from the rarest. A failure throws
/// ComputationFailed.
struct CurvatureMeter {
  const LongTailOptions& options;
  const LongTailedSet& set;
  Learner& learner;
  std::uint64_t seed;

  [[nodiscard]] double trace_of_rarest() const;
  /// `rarest_trace` is that one, which need not be found again.
  [[nodiscard]] std::vector<ClassCurvature> measure(double rarest_trace) const;
};

} // namespace bbpflow::detail
