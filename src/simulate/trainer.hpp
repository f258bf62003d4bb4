#pragma once

#include "bbpflow/simulate/replica.hpp"
#include "core/backend.hpp"

#include <vector>

namespace bbpflow::detail {

/// All that a replica carries from step to step. With its start and options, it goes on bit for
/// bit.
struct Snapshot {
  Index steps = 0;
  long double time = 0;
  Matrix frame;
  bool by_cholesky = false;
  std::vector<std::uint32_t> sample_order;
};

/// The training step of both engines, on any back end.
class Trainer {
public:
  virtual ~Trainer() = default;
  /// False if the weights have blown up.
  virtual bool step(Index batch_number, const Control& control) = 0;
  [[nodiscard]] virtual FrameState state() = 0;
  [[nodiscard]] virtual Student student() = 0;
  virtual void save(Snapshot& snapshot) = 0;
  /// False, with nothing changed, if the snapshot has another shape.
  virtual bool restore(const Snapshot& snapshot) = 0;
};

[[nodiscard]] std::unique_ptr<Trainer> make_trainer(const FrameState& start,
                                                    const SimulationOptions& options, Index number,
                                                    const AnyBackend& backend);

/// A replica on a back end that a crew lends it.
[[nodiscard]] inline Replica replica_on(const AnyBackend& backend, const FrameState& start,
                                        const SimulationOptions& options, Index number) {
  return {make_trainer(start, options, number, backend), options, number};
}

} // namespace bbpflow::detail
