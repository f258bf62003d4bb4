// The links of the sampled spectra, and of the exit times.
#include "bbpflow/spectra/weight.hpp"
#include "experiments/check/links.hpp"
#include "experiments/sampling.hpp"
#include "spectra/prediction.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bbpflow::detail {
namespace {

/// Why sampling this matrix would take too long, if it would.
std::string why_too_costly(MatrixKind matrix, const FrameState& state, Index samples,
                           Index probes) {
  constexpr double most_work = 2e11;
  const auto width = static_cast<double>(state.width());
  const double size = static_cast<double>(state.dim()) * width;
  const double each = matrix == MatrixKind::hessian
                          ? size * size / 8
                          : static_cast<double>(state.factor().rows()) * (width + 20);
  if (matrix == MatrixKind::hessian && size > largest_dense_hessian) {
    return fmt::format("d P is above {}; spectrum --probes samples a larger Hessian",
                       largest_dense_hessian);
  }
  return each * static_cast<double>(samples) * static_cast<double>(probes) > most_work
             ? "the samples would take long; lower --probes or --samples, or use spectrum --probes"
             : "";
}

} // namespace

std::vector<CheckRow> check_probed_spectrum(const Trial& trial, Link link) {
  if (!trial.wants(link)) {
    return {};
  }
  const MatrixKind matrix = link == Link::gradient ? MatrixKind::gradient : MatrixKind::hessian;
  const FrameState& state = trial.middle;
  const SimulationOptions& training = trial.options.simulation;
  const Index samples = sample_count(trial.options.samples, state.dim());
  const Index probes = trial.options.probes;
  const CheckRow all{link, "spectrum", trial.steps[(trial.steps.size() - 1) / 2]};
  if (const std::string why = theory_caveat(matrix, state, samples); !why.empty()) {
    return {left_out(all, why)};
  }
  if (const std::string why = why_too_costly(matrix, state, samples, probes); !why.empty()) {
    return {left_out(all, why, Verdict::not_run)};
  }
  const Probe probe{.samples = samples,
                    .seed = training.seed,
                    .device = training.device,
                    .threads = training.threads};
  const auto result =
      compare_spectra(state, {.matrix = matrix, .probe = probe, .probes = probes, .outermost = 0});
  if (!result.ok() || result.value().theory.condition != Spectrum::Condition::ok) {
    return {left_out(all, result.ok() ? "the matrix has no bulk" : result.status().message)};
  }

  const auto dim = static_cast<double>(state.dim());
  const double few_samples = 0.2 * dim / static_cast<double>(samples);
  const double tolerance = 0.03 + few_samples + (3 / dim);
  std::vector<CheckRow> rows;
  const auto add = [&](const std::string& quantity, const SampledValue& value, double allowed) {
    rows.push_back(judged({link, quantity, all.step},
                          {value.predicted, value.sampled, probes, value.scale, allowed}));
  };
  const SpectrumAgreement found = agreement(result.value());
  for (const SpectrumAgreement::Root& root : found.roots) {
    // The theory takes each root as isolated, but m close ones spread by about sqrt(m/d).
    const auto neighbours = std::ranges::count_if(found.roots, [&](const auto& other) {
      return &other != &root && std::abs((other.value.predicted / root.value.predicted) - 1) < 0.2;
    });
    const double spread = std::sqrt(static_cast<double>(neighbours) / dim) *
                          std::abs(root.value.predicted) / root.value.scale;
    add(fmt::format("root {}", root.number + 1), root.value,
        tolerance + (matrix == MatrixKind::gradient ? spread : spread / 2));
    add(fmt::format("residue {}", root.number + 1), root.residue, tolerance + 0.02);
  }
  // A finite matrix's last value falls short of the edge by a power -2/3 of its narrower side.
  const double side = matrix == MatrixKind::gradient
                          ? std::min<double>(dim, static_cast<double>(state.width()))
                          : dim;
  const double shift = matrix == MatrixKind::gradient ? gradient_bulk_shift(state) : 0;
  add("edge", found.edge, 0.03 + few_samples + (0.5 * std::pow(side, -2.0 / 3)) + shift);
  if (const auto distance = result.value().density_distance; distance && side >= 32) {
    const std::vector<double>& edges = result.value().theory.edges;
    add("density distance", {0, {*distance, 0}, 1},
        0.03 + (2 / side) + (shift * edges.back() / (edges.back() - edges.front())));
  }
  return rows;
}

std::vector<CheckRow> check_exits(const Trial& trial, double end) {
  if (!trial.wants(Link::exits)) {
    return {};
  }
  const CheckRow all{Link::exits, "exit times"};
  if (!trial.why_no_theory.empty()) {
    return {left_out(all, trial.why_no_theory)};
  }
  const SimulationOptions& training = trial.options.simulation;
  const FrameState first = trial.first();
  if (const Spectrum weights = weight_spectrum(first);
      weights.edges.empty() ||
      (weights.bulk.size() > 1 && weights.edges[0] > (1 - 1e-9) * weights.edges[1])) {
    return {left_out(all, "the start's bulk is flat or absent, so only noise can set its edge")};
  }
  const double noise =
      first.gradient_noise() / first.gradient().squaredNorm() / static_cast<double>(training.batch);
  const double delay = noise * (1 + (2 * trial.whitening())) / 8;
  if (!(delay <= 0.08)) {
    return {left_out(all, fmt::format("noise delays exits, and the first batch gradient has {:.2g} "
                                      "times as much of it as signal",
                                      noise))};
  }
  const auto result = compare_exits(trial.start, {end}, {.simulation = training});
  if (!result.ok() || !result.value().theory) {
    return {left_out(all, result.ok() ? result.value().why_no_theory : result.status().message)};
  }

  // The flow knows no step size. One that takes it for larger expects its exits in fewer steps.
  const double factor = trial.options.theory_eta_factor;
  const double step = end / static_cast<double>(trial.steps.back());
  const ExitComparison& exits = result.value();
  std::vector<CheckRow> rows;
  for (Index mode = 0; mode < first.modes(); ++mode) {
    const double time = exits.theory->exit_times[mode].value;
    if (time < 20 * step || time > 0.8 * end) {
      continue;
    }
    std::vector<double> ratios; // one that never exits counts as exiting at the end
    for (Index i = 0; i < training.replicas; ++i) {
      if (const double predicted = exits.theory->replicas[i].exit_times[mode];
          predicted > 0 && predicted < end) {
        ratios.push_back(time * std::min(end, exits.simulation->replicas[i].exit_times[mode]) /
                         predicted);
      }
    }
    if (!ratios.empty()) {
      rows.push_back(
          judged({all.link, fmt::format("exit time {}", mode + 1)},
                 {time / factor, median(ratios), std::ssize(ratios), time / factor, 0.07 + delay}));
    }
  }
  return rows.empty()
             ? std::vector{left_out(
                   all, "no mode is predicted to exit between step 20 and four fifths of the run")}
             : rows;
}

} // namespace bbpflow::detail
