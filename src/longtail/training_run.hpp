#pragma once

#include "core/replica_loop.hpp"
#include "longtail/run_store.hpp"

namespace bbpflow::detail {

/// What the runs of one comparison share.
struct Study {
  const LongTailOptions& options;
  const LongTailedSet& set;
  const LongTailComparison& outline;
  const RunStore& store;
  MakeLearner* make_learner;
  SharedProgress& progress; ///< counts epochs
};

/// Trains one network, from its checkpoint if it has one, and measures it.
[[nodiscard]] NetworkRun train_and_measure(const Study& study, const Method& method, Index replica);

} // namespace bbpflow::detail
