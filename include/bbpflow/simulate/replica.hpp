#pragma once

#include "bbpflow/core/error.hpp"
#include "bbpflow/model/filter.hpp"
#include "bbpflow/model/policy.hpp"
#include "bbpflow/model/promo.hpp"
#include "bbpflow/model/student.hpp"

#include <cstdint>
#include <memory>
#include <optional>

namespace bbpflow {

namespace detail {
class Trainer;
struct Snapshot;
} // namespace detail

enum class Engine {
  automatic, ///< the cheaper of those that apply
  direct,    ///< draws every coordinate of every sample
  reduced    ///< equal in law for fresh batches, at a cost free of d
};

/// One step takes the batch gradient g to
///   v <- momentum v + (1 - momentum) g,
///   u = v, or momentum v + (1 - momentum) g with Nesterov,
///   W <- (1 - eta weight_decay) W - eta filter(u).
/// SGD is the power filter at exponent 1.
struct SimulationOptions {
  Policy policy;
  Filter filter;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  /// If set, only the steps that it picks go through the filter.
  std::optional<PromoSchedule> promo;
  /// SAM: if positive, g is the same batch's gradient at W + sam_radius g / |g|_F.
  double sam_radius = 0;

  Index batch = 1024;
  /// If set, batches come from one data set of this size, shuffled anew for each epoch.
  std::optional<Index> dataset_size;

  Index replicas = 16;
  std::uint64_t seed = 1;
  /// The number of the first batch: a resumed run sets it so as not to meet old batches again.
  Index first_batch = 0;

  Engine engine = Engine::automatic;
  Precision precision = Precision::float64; ///< or float32
  int threads = 0;                          ///< zero for all cores; changes no bit on the CPU
  /// A GPU draws the same numbers, so it agrees with the CPU up to rounding.
  Device device = Device::cpu;
  int gpu = 0; ///< which of those visible, modulo their number
};

/// "auto", "direct" or "reduced".
[[nodiscard]] const char* engine_name(Engine engine);

/// The engine that will run: direct or reduced.
[[nodiscard]] Engine resolve_engine(const FrameState& start, const SimulationOptions& options);

/// One training run, a step at a time. Its noise depends only on the seed and its number.
class Replica {
public:
  Replica(const FrameState& start, const SimulationOptions& options, Index number = 0);
  Replica(Replica&& other) noexcept;
  Replica& operator=(Replica&& other) noexcept;
  ~Replica();

  /// False if the run has diverged; status() then names the step.
  bool step();

  [[nodiscard]] Index steps() const { return steps_; }
  /// Flow time: the sum of the step sizes so far.
  [[nodiscard]] double time() const { return static_cast<double>(time_); }
  /// Throws ComputationFailed once the run has diverged.
  [[nodiscard]] FrameState state() const;
  /// With the direct engine, the d x P weights themselves.
  [[nodiscard]] Student student() const;
  [[nodiscard]] const Status& status() const { return status_; }

  // For the library's batches and checkpoints.
  Replica(std::unique_ptr<detail::Trainer> trainer, const SimulationOptions& options, Index number);
  [[nodiscard]] detail::Snapshot snapshot() const;
  bool restore(const detail::Snapshot& snapshot);

private:
  Policy policy_;
  Index number_;
  Index first_batch_;
  Index steps_ = 0;
  long double time_ = 0;
  Status status_;
  std::unique_ptr<detail::Trainer> trainer_;
};

} // namespace bbpflow
