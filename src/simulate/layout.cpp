#include "simulate/layout.hpp"

#include "core/random.hpp"
#include "model/matrix_filter.hpp"
#include "model/shape.hpp"

#include <algorithm>

namespace bbpflow {
namespace {

using detail::Layout;
using detail::require;

/// The momentum buffer joins the frame as further columns.
Index frame_columns(Index rank, const SimulationOptions& options) {
  return options.momentum > 0 ? 2 * rank : rank;
}

Index largest_rank(const FrameState& start) {
  return std::min(start.dim(), start.width());
}

/// On the CPU a block of inputs should stay in cache between its two uses, yet repay reading the
/// weights. A GPU wants few, large calls.
Index block_size(Index rows, Index rank, Device device) {
  const auto filling = [&](Index entries, Index most) {
    return std::clamp<Index>(entries / rows / 64 * 64, 64, most);
  };
  return device == Device::cuda ? filling(1 << 22, 8192)
         : rank >= 128          ? 256
                                : filling(1 << 17, 256);
}

Layout layout_with(Engine engine, const FrameState& start, Index rank,
                   const SimulationOptions& options) {
  const Index rows =
      engine == Engine::direct
          ? start.dim()
          : detail::frame_rows(start.dim(), frame_columns(rank, options), start.modes());
  return {.rank = rank,
          .frame_rows = rows,
          .outside_rows = std::min({start.dim() - rows, options.batch, rank}),
          .block = std::min(options.batch, block_size(rows, rank, options.device))};
}

/// Multiply-adds in a step, without the filter. A normal draw costs about 40, and QR runs at a
/// quarter of a product's speed.
double step_cost(const Layout& layout, const SimulationOptions& options) {
  const auto rank = static_cast<double>(layout.rank);
  const auto batch = static_cast<double>(options.batch);
  const auto columns = static_cast<double>(frame_columns(layout.rank, options));
  const double inside = batch * static_cast<double>(layout.frame_rows) * ((2 * rank) + 40);
  const double outside = (batch * rank * rank / 2) + (8 * columns * columns * columns);
  const double update = 1.5 * static_cast<double>(layout.rows()) * rank * rank;
  return inside + update + (layout.outside_rows > 0 ? outside : 0);
}

/// The start must lie within the range of float, and a step must be more than its rounding.
void require_float_suffices(const FrameState& start, const SimulationOptions& options) {
  const double size = detail::relative_size(start);
  require(size == 0 || (size >= 1e-12 && size <= 1e4), "precision",
          "the start is {:.3g} times the teacher's size, beyond the range of float; use double",
          size);
  const auto eta = options.policy.largest_eta();
  if (!eta) {
    return;
  }
  const auto width = static_cast<double>(start.width());
  const double strength = start.teacher().strengths().maxCoeff();
  const double learned = std::sqrt(width * strength);
  const double update = std::pow(4 * strength * learned / width, options.policy.at(0, {}).exponent);
  const double change =
      *eta * std::min(update / learned, options.weight_decay > 0 ? options.weight_decay : HUGE_VAL);
  require(
      change >= 1e-6, "precision",
      "a step or its weight decay changes the weights by about {:.1g} of their size, which float "
      "rounds away; use double",
      change);
}

} // namespace

const char* engine_name(Engine engine) {
  return engine == Engine::automatic ? "auto" : engine == Engine::direct ? "direct" : "reduced";
}

Engine resolve_engine(const FrameState& start, const SimulationOptions& options) {
  if (options.engine != Engine::automatic) {
    return options.engine;
  }
  const auto cost = [&](Engine engine) {
    return step_cost(layout_with(engine, start, largest_rank(start), options), options);
  };
  return options.dataset_size || options.sam_radius > 0 ||
                 cost(Engine::direct) <= cost(Engine::reduced)
             ? Engine::direct
             : Engine::reduced;
}

namespace detail {

Layout layout_for(const FrameState& start, Index rank, const SimulationOptions& options) {
  return layout_with(resolve_engine(start, options), start, rank, options);
}

Footprint validate(const FrameState& start, const SimulationOptions& options) {
  validate(options.filter);
  require_workable_size(start);
  require(options.momentum >= 0 && options.momentum < 1, "momentum",
          "must lie in [0, 1), but is {}", options.momentum);
  require(!options.nesterov || options.momentum > 0, "nesterov", "needs a positive momentum");
  require_non_negative("weight_decay", options.weight_decay);
  if (options.promo) {
    bbpflow::validate(*options.promo);
  }
  require_non_negative("sam_radius", options.sam_radius);
  require(options.sam_radius == 0 || options.engine != Engine::reduced, "engine",
          "SAM meets each batch twice, which needs the direct engine");
  require_between("batch", options.batch, 1, 4'000'000'000);
  require_between("replicas", options.replicas, 1, most_replicas);
  require_between("first_batch", options.first_batch, 0, most_steps);
  require(options.precision != Precision::extended, "precision",
          "a simulation runs in double or float");
  if (options.dataset_size) {
    require(*options.dataset_size >= options.batch && *options.dataset_size <= 4'000'000'000,
            "dataset_size", "must lie between the batch, {}, and 4e9, but is {}", options.batch,
            *options.dataset_size);
    require(options.first_batch == 0, "dataset_size",
            "a saved state cannot resume on its data set, because it has forgotten the rotation "
            "between them; run again from the start");
    require(options.engine != Engine::reduced, "engine",
            "a reused data set needs the direct engine");
  }
  const bool narrow = options.precision == Precision::float32;
  if (narrow) {
    require_float_suffices(start, options);
  }

  const Layout layout = layout_for(start, largest_rank(start), options);
  const auto padded = static_cast<double>(layout.rank + 16);
  const auto block = static_cast<double>(layout.block + 16);
  const double step =
      (((5 * static_cast<double>(layout.rows())) + (10 * padded) + block) * padded) +
      (static_cast<double>(layout.frame_rows) * block);
  const Footprint bytes{.backend = step * (narrow ? 4 : 8),
                        .host = (3 * matrix_bytes(layout.frame_rows, layout.rank)) +
                                state_bytes(start.dim(), start.width(), start.modes()) +
                                (4 * static_cast<double>(options.dataset_size.value_or(0)))};
  require_memory(options.device == Device::cpu ? bytes.total() : bytes.host,
                 resolve_engine(start, options) == Engine::direct
                     ? "reduce the dimension or width, or use the reduced engine with fresh "
                       "batches, whose cost is free of the dimension"
                     : "reduce the width or the number of modes");
  return bytes;
}

void require_steps(const std::vector<Index>& steps, const SimulationOptions& options) {
  require_increasing("steps", steps);
  require_between("steps", steps.back(), 0, most_steps - options.first_batch);
}

} // namespace detail
} // namespace bbpflow
