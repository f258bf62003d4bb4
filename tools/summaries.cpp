#include "summaries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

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

std::string described(const SpectrumDistance& distance) {
  return fmt::format("{} in labels{}", distance.labels,
                     distance.root ? fmt::format(", {:.2g} in roots and {:.2g} in residues",
                                                 *distance.root, *distance.residue)
                                   : "");
}

void print_reuse(const TimedSpectrum& last) {
  fmt::print(stderr,
             "At t = {:.4g}, the reused sample differs from a fresh one by {}; two fresh ones "
             "differ by {}.\n",
             last.time, described(last.reuse->reused), described(last.reuse->fresh));
}

void print_validity(const std::vector<Indicator>& indicators) {
  std::string line;
  for (const Indicator& indicator : indicators) {
    line += fmt::format("{} {} {:.2g}", line.empty() ? "Taken as small:" : ",", indicator.name,
                        indicator.value);
  }
  if (!line.empty()) {
    fmt::print(stderr, "{}.\n", line);
  }
  print_caveat(caveat(indicators));
}

void print_front(const Front& front) {
  const FrontBlock& whole = front.whole;
  fmt::print(stderr, "The last front is modes {} to {}, with zeta = {:.4g} and beta = {:.4g}",
             whole.window.first + 1, whole.window.end, whole.laws.zeta, whole.laws.beta);
  if (front.blocks.size() > 1) {
    fmt::print(stderr, "; it is bent, and --json lists its {} blocks", front.blocks.size());
  } else if (whole.laws.has_exponents()) {
    fmt::print(stderr, ", which balance at a = {:.3g}", whole.laws.best_exponent());
  }
  fmt::print(stderr, ".\n");
}

} // namespace

void print_caveat(const std::string& caveat) {
  if (!caveat.empty()) {
    fmt::print(stderr, "Outside the theory's range: {}.\n", caveat);
  }
}

void print_summary(const MeanFieldPath& path) {
  print_validity(path.indicators());
}

void print_summary(const VolterraProblem& problem, const Policy& policy,
                   const VolterraCurve& curve) {
  fmt::print(stderr, "Volterra at k = {}: {} evaluations, for a relative error within {:.1g}.\n",
             problem.start().size(), curve.evaluations, curve.relative_error());
  if (!policy.schedule()) {
    const Control control = policy.at(0, {});
    const double limit = problem.stability_limit(control.exponent);
    fmt::print(stderr, "At a = {:.6g} and eta = {:.6g} the noise floor is {:.6g}{}.\n",
               control.exponent, control.eta, problem.noise_floor(control),
               std::isfinite(limit)
                   ? fmt::format(", and the stability limit is eta = {:.6g}", limit)
                   : "");
  }
  if (const auto front = curve.last ? curve.last->front() : std::nullopt) {
    print_front(*front);
  }
  print_validity(curve.indicators());
}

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

void print_summary(const FrameState& state, const SpectrumComparison& comparison) {
  const Spectrum& spectrum = comparison.theory;
  fmt::print(stderr, "The {} spectrum at {}{}: {}; outliers = {}.\n", matrix_name(spectrum.matrix),
             shape(state),
             comparison.samples > 0 ? fmt::format(", n = {}", comparison.samples) : "",
             spectrum.edges.empty() ? "no bulk"
                                    : fmt::format("bulk from {:.4g} to {:.4g}",
                                                  spectrum.edges.front(), spectrum.edges.back()),
             spectrum.outliers.size());
  if (spectrum.condition == Spectrum::Condition::outermost_only) {
    fmt::print(
        stderr,
        "Only the outermost roots were sought, and no gaps or margins; --outermost 0 finds all.\n");
  }
  if (comparison.density_distance) {
    fmt::print(stderr,
               "The sampled density is {:.2g} from the predicted one, in Kolmogorov's distance.\n",
               *comparison.density_distance);
  }
}

void print_summary(const FrameState& start, const ExitComparison& comparison, double end) {
  const ExitSide& any = comparison.either_side();
  fmt::print(stderr, "{} at {}{}{}; medians over {} replicas.\n",
             comparison.matrix == MatrixKind::hessian
                 ? "Times at which residual branches enter the Hessian's bulk"
                 : fmt::format("Exit times from the {} bulk", matrix_name(comparison.matrix)),
             shape(start), comparison.samples ? fmt::format(", n = {}", *comparison.samples) : "",
             comparison.eps ? fmt::format(", with eps = {:.6g}", *comparison.eps) : "",
             any.replicas.size());
  constexpr auto row = "{:>6}  {:<22}{:<22}{}\n";
  fmt::print(stderr, row, "mode", "theory", "simulation", "simulation / theory");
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
       {std::pair{"theory", &comparison.theory}, {"simulation", &comparison.simulation}}) {
    if (*side && std::ranges::max((*side)->fell_back) > 0) {
      fmt::print(stderr,
                 "In the {}, some modes crossed but have crossed back by t = {}; the table "
                 "counts them as fell_back.\n",
                 name, end);
    }
  }
  if (const std::string doubt = comparison.ambiguity(); !doubt.empty()) {
    fmt::print(stderr, "Note that {}.\n", doubt);
  }
  if (const std::string gap = comparison.disagreement(); !gap.empty()) {
    fmt::print(stderr, "Theory and simulation disagree: {}.\n", gap);
  }
  if (!comparison.theory) {
    fmt::print(stderr, "No prediction: {}.\n", comparison.why_no_theory);
  }
  if (comparison.has_reused_probe()) {
    print_reuse(comparison.simulation->spectra.back());
  }
}

void print_summary(const ControlSolution& solution,
                   const std::optional<Confirmation>& confirmation) {
  const Prediction& fixed = solution.fixed.prediction;
  fmt::print(stderr, "After {} sweeps on {} knots, beside the best constant, a = {:.3g}:\n",
             solution.sweeps, solution.schedule.times().size(), solution.fixed.control.exponent);
  const auto row = [](const char* name, const Estimate& risk, const Estimate& other,
                      const Estimate& gain) {
    fmt::print(stderr, "  {}: a risk of {} against {}, and a gain in cost of {}\n", name,
               with_error(risk), with_error(other), with_error(gain));
  };
  row("predicted", {solution.prediction.risk}, {fixed.risk},
      {fixed.cost - solution.prediction.cost});
  if (confirmation) {
    row("simulated", confirmation->scheduled.risk, confirmation->fixed.risk,
        confirmation->scheduled.gain_over(confirmation->fixed));
  }
  print_caveat(solution.prediction.caveat);
  print_caveat(fixed.caveat.empty() ? "" : "for the best constant, " + fixed.caveat);
}

void print_summary(const CheckReport& report) {
  std::string tested;
  for (const Link link : all_links) {
    std::vector<CheckRow> rows;
    std::ranges::copy_if(report.rows, std::back_inserter(rows),
                         [&](const CheckRow& row) { return row.link == link; });
    if (rows.empty()) {
      continue;
    }
    const Verdict verdict = report.verdict(link);
    const bool compared = verdict >= Verdict::agrees;
    // The first row that has the link's verdict, or if that is agreement, the first that has not.
    const auto shown = std::ranges::find_if(rows, [&](const CheckRow& row) {
      return (row.verdict == verdict) != (verdict == Verdict::agrees);
    });
    std::string line = fmt::format("{:<10}{}", link_name(link), verdict_name(verdict));
    if (compared) {
      tested += fmt::format("{}{}", tested.empty() ? " (compared: " : ", ", link_name(link));
      line += fmt::format(" in {} of {}", std::ranges::count(rows, verdict, &CheckRow::verdict),
                          rows.size());
    }
    if (shown != rows.end()) {
      const std::string place = fmt::format(
          "; {}{}", shown->quantity, shown->step ? fmt::format(" at step {}", *shown->step) : "");
      line += fmt::format("{}{}: {}", compared ? place : "",
                          verdict == Verdict::agrees ? " is out of range" : "", shown->reason);
    }
    fmt::print(stderr, "{}\n", line);
  }
  fmt::print(stderr, "Verdict: {}{}.\n", verdict_name(report.verdict()),
             tested.empty() ? "" : tested + ")");
}

void print_summary(const LongTailComparison& comparison) {
  const std::vector<Index>& counts = comparison.counts;
  fmt::print(stderr, "{} training images in {} classes, from {} down to {}; seeds = {}.\n",
             std::reduce(counts.begin(), counts.end()), counts.size(), counts.front(),
             counts.back(), comparison.methods.front().runs.size());
  const auto row = [](const auto&... cells) {
    fmt::print(stderr, "  {:<26}{:<16}{:<16}{}\n", cells...);
  };
  Index resumed = 0;
  const bool has_curvature = !comparison.trace_epochs.empty();
  row("method", "few, %", "all, %", has_curvature ? "top eigenvalue, rarest class" : "");
  for (const MethodRuns& method : comparison.methods) {
    const auto sharpness = [](const NetworkRun& run) { return run.curvatures.front().largest; };
    row(method_label(comparison, method.method), with_error(method.accuracy(2)),
        with_error(method.accuracy(3)), has_curvature ? with_error(method.mean(sharpness)) : "");
    resumed += std::ranges::count_if(method.runs, &NetworkRun::resumed_epochs);
  }
  if (resumed > 0) {
    fmt::print(stderr, "{} runs came from checkpoints, with the times that they had then.\n",
               resumed);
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
