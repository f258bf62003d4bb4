#include "summaries.hpp"

#include "bbpflow/report/tables.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bbpflow::cli {
namespace {

std::string shape(const FrameState& state) {
  return fmt::format("d = {}, P = {}, k = {}", state.dim(), state.width(), state.modes());
}

std::string with_error(const std::optional<Estimate>& estimate) {
  if (!estimate) {
    return "-";
  }
  if (std::isinf(estimate->value)) {
    return "inf";
  }
  const auto error = estimate->standard_error;
  return fmt::format("{:.4g}", estimate->value) + (error ? fmt::format(" ± {:.2g}", *error) : "");
}

std::string exit_cell(const std::optional<ExitSide>& side, std::size_t mode) {
  if (!side) {
    return "-";
  }
  const Index never = side->never_exit[mode];
  return with_error(side->exit_times[mode]) + (never > 0 ? fmt::format(" [{}]", never) : "");
}

} // namespace

void print_summary(const FrameState& start, const FlowPath& path) {
  fmt::print(stderr, "Flow at {}, with eps = {:.6g}: {} steps ({} stiff), {} evaluations.\n",
             shape(start), path.eps.value_or(0), path.work.steps, path.work.stiff_steps,
             path.work.evaluations);
  if (path.settled_at) {
    fmt::print(stderr,
               "It reached its limit, within the tolerance, at t = {:.6g}, and is held there.\n",
               *path.settled_at);
  }
}

void print_summary(const FrameState& start, const SimulationOptions& options,
                   const LearningCurve& curve) {
  fmt::print(stderr, "Simulation at {}, batch {}: replicas = {}, {} engine.\n", shape(start),
             options.batch, options.replicas, engine_name(curve.engine));
  if (!curve.points.empty()) {
    fmt::print(stderr, "The risk at step {} is {}.\n", curve.points.back().step,
               with_error(curve.points.back().risk));
  }
}

void print_summary(const FrameState& state, const Spectrum& spectrum) {
  fmt::print(stderr, "Weight spectrum at {}: {}; outliers = {}.\n", shape(state),
             spectrum.edges.empty() ? "no bulk"
                                    : fmt::format("bulk from {:.4g} to {:.4g}",
                                                  spectrum.edges.front(), spectrum.edges.back()),
             spectrum.outliers.size());
}

void print_summary(const FrameState& start, const ExitComparison& comparison, double end) {
  const ExitSide& any = comparison.either_side();
  fmt::print(stderr, "Weight exit times at {}{}; medians over {} replicas.\n", shape(start),
             comparison.eps ? fmt::format(", with eps = {:.6g}", *comparison.eps) : "",
             any.replicas.size());
  constexpr auto row = "{:>6}  {:<22}{:<22}{}\n";
  fmt::print(stderr, row, "mode", "flow", "simulation", "simulation / flow");
  constexpr std::size_t most_rows = 20;
  for (std::size_t mode = 0; mode < std::min(most_rows, any.exit_times.size()); ++mode) {
    fmt::print(stderr, row, mode + 1, exit_cell(comparison.theory, mode),
               exit_cell(comparison.simulation, mode),
               comparison.ratios.empty() ? "-" : with_error(comparison.ratios[mode]));
  }
  if (any.exit_times.size() > most_rows) {
    fmt::print(stderr, "The table on standard output has all {} modes.\n", any.exit_times.size());
  }
  const auto has_stragglers = [](const std::optional<ExitSide>& side) {
    return side && std::ranges::max(side->never_exit) > 0;
  };
  if (has_stragglers(comparison.theory) || has_stragglers(comparison.simulation)) {
    fmt::print(stderr, "[n]: replicas with no exit by t = {}; they count as the latest.\n", end);
  }
  for (const auto& [name, side] :
       {std::pair{"flow", &comparison.theory}, {"simulation", &comparison.simulation}}) {
    if (*side && std::ranges::max((*side)->fell_back) > 0) {
      fmt::print(stderr,
                 "In the {}, some modes left the bulk but are back in it at t = {}; the table "
                 "counts them as fell_back.\n",
                 name, end);
    }
  }
  if (const std::string gap = comparison.disagreement(); !gap.empty()) {
    fmt::print(stderr, "Theory and simulation disagree: {}.\n", gap);
  }
  if (!comparison.theory) {
    fmt::print(stderr, "No prediction: {}.\n", comparison.why_no_theory);
  }
}

void print_summary(const CampaignWork& work, Share share) {
  fmt::print(
      stderr,
      "{}Flows and simulations: {} found done, {} computed, of which {} from a checkpoint.\n",
      share.count > 1 ? fmt::format("Share {} of {}. ", share.number + 1, share.count) : "",
      work.found_done, work.computed, work.resumed);
  if (work.damaged_checkpoints > 0) {
    fmt::print(stderr, "Damaged checkpoints: {}. Those replicas began again.\n",
               work.damaged_checkpoints);
  }
}

void print_summary(const CampaignResult& result) {
  fmt::print(stderr, "Campaign complete: points = {}.\n", result.points.size());
  if (result.doubled > 0) {
    fmt::print(stderr, "{} flows and simulations were given twice, and count once.\n",
               result.doubled);
  }
  constexpr int most_remarks = 20;
  int remarks = 0;
  for (std::size_t i = 0; i < result.points.size(); ++i) {
    const PointResult& point = result.points[i];
    if (const std::string text = remark(point); !text.empty() && ++remarks <= most_remarks) {
      fmt::print(stderr, "Point {}{}: {}.\n", i + 1, point_suffix(result.axes, point.labels), text);
    }
  }
  if (remarks > most_remarks) {
    fmt::print(stderr, "points.csv has remarks on {} more points.\n", remarks - most_remarks);
  }
}

} // namespace bbpflow::cli
