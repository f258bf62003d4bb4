#include "commands.hpp"

#include "bbpflow/bbpflow.hpp"
#include "number_lists.hpp"
#include "run.hpp"
#include "summaries.hpp"

#include <algorithm>

namespace bbpflow::cli {
namespace {

/// The user's times, filled in if they are too few to draw curves through.
std::vector<double> drawing_times(std::vector<double> times, bool logarithmic,
                                  std::int64_t enough) {
  const double last = times.back();
  if (std::ssize(times) >= enough ||
      std::ranges::adjacent_find(times, std::greater_equal{}) != times.end() || last <= 0) {
    return times;
  }
  const bool has_first = times.size() > 1 && times.front() > 0;
  const double first = has_first ? times.front() : (logarithmic ? last / 100 : 0);
  std::ranges::copy(spaced(first, last, (2 * enough) + 1, logarithmic), std::back_inserter(times));
  std::ranges::sort(times);
  times.erase(std::ranges::unique(times).begin(), times.end());
  return times;
}

SpectrumComparison spectrum_of_weights(const FrameState& state, Arguments& arguments) {
  arguments.forbid_typed({"samples", "law", "probes", "density-points", "nodes", "outermost",
                          "format", "title", "engine", "device", "precision"},
                         "matrix");
  return {weight_spectrum(state, arguments.choice<OutlierMethod>(
                                     "method", {{"diagonalize", OutlierMethod::diagonalization},
                                                {"reduced", OutlierMethod::reduced_equation}}))};
}

} // namespace

int run_flow(Arguments& arguments) {
  Inputs inputs(arguments);
  const FrameState start = inputs.start().state(arguments.seed("seed"));
  const std::vector<double> times = parse_list("times", arguments.text("times"));
  const FlowOptions options = inputs.flow(start);
  const auto eps = std::get<PowerFilter>(options.filter).eps;

  Run run("flow", arguments, &inputs, {"flow.csv"});
  Index point = 0;
  const auto save = [&](double time, const FrameState& state) {
    run.save_state(fmt::format("point-{:06}", ++point), {.state = state, .time = time, .eps = eps});
  };
  const auto result =
      solve_flow(start, times, options, {.state = save, .progress = run.progress()});
  run.computed();
  arguments.record_automatic("eps", eps.value_or(0));
  print_summary(start, result.partial());
  return run.finish(flow_table(result.partial(), start.modes()).csv(), result.status());
}

int run_simulate(Arguments& arguments) {
  Inputs inputs(arguments);
  const Start start = inputs.start();
  const std::vector<Index> steps = parse_integer_list("steps", arguments.text("steps"));
  const SimulationOptions options = inputs.training();
  const FrameState first = start.state(options.seed);

  Run run("simulate", arguments, &inputs, {"simulate.csv"});
  const auto save = [&](Index replica, Index step, double time, const FrameState& state) {
    run.save_state(fmt::format("replica-{:04}/step-{:06}", replica + 1, step),
                   {state, time, options.first_batch + step});
  };
  const auto result = simulate(start, steps, options, {.state = save, .progress = run.progress()});
  run.computed();
  arguments.record_automatic("engine", engine_name(result.partial().engine));
  if (const auto* power = std::get_if<PowerFilter>(&options.filter)) {
    arguments.record_automatic("eps", power->eps.value_or(0));
  }
  print_summary(first, options, result.partial());
  return run.finish(curve_table(result.partial(), first.modes()).csv(), result.status());
}

int run_spectrum(Arguments& arguments) {
  Inputs inputs(arguments);
  const FrameState state = inputs.start().state(arguments.seed("seed"));
  const MatrixKind matrix = inputs.matrix();
  const bool draws = matrix != MatrixKind::weight && arguments.given("out");
  const FigureOptions figure = draws ? read_figure_options(arguments) : FigureOptions{};

  Run run("spectrum", arguments, &inputs, spectrum_report_files());
  SpectrumComparison comparison;
  if (matrix == MatrixKind::weight) {
    comparison = spectrum_of_weights(state, arguments);
  } else {
    arguments.forbid_typed({"method"}, "matrix");
    const SpectrumOptions options = inputs.spectrum(matrix);
    print_caveat(theory_caveat(matrix, state, options.probe.samples));
    comparison = compare_spectra(state, options, run.progress()).value();
    arguments.record_automatic("samples", comparison.samples);
  }
  run.computed();
  run.save_state("state", {state});
  print_summary(state, comparison);
  if (draws) {
    write_spectrum_report(comparison, run.staging(), figure);
  }
  const int status = run.finish(spectrum_json(comparison), {});
  if (draws) {
    run.draw("spectrum", figure);
  }
  return status;
}

int run_exits(Arguments& arguments) {
  Inputs inputs(arguments);
  const Start start = inputs.start();
  std::vector<double> times = parse_list("times", arguments.text("times"));
  std::vector<ExitOptions> options;
  for (const MatrixKind matrix : inputs.matrices()) {
    const ExitOptions& one = options.emplace_back(inputs.exits(matrix));
    if (matrix != MatrixKind::weight) {
      const Index samples =
          one.probe == ProbeRule::reused ? one.simulation.dataset_size.value_or(0) : one.samples;
      print_caveat(theory_caveat(matrix, start.state(0), std::max<Index>(0, samples)));
    }
  }
  const bool weights_only = options.size() == 1 && options[0].matrix == MatrixKind::weight;
  if (weights_only) {
    arguments.forbid_typed({"samples", "probe"}, "matrix");
  }
  const FigureOptions figure = read_figure_options(arguments);

  Run run("exits", arguments, &inputs, exit_report_files());
  const bool draws = arguments.given("out");
  if (draws) {
    times = drawing_times(times, figure.log_time, weights_only ? 100 : 30);
  }
  const auto comparisons = compare_exits_of_each(start, times, options, run.progress()).value();
  run.computed();
  for (const ExitComparison& comparison : comparisons) {
    if (comparison.eps) {
      arguments.record_automatic("eps", *comparison.eps);
    }
    if (comparison.engine) {
      arguments.record_automatic("engine", engine_name(*comparison.engine));
    }
    if (comparison.samples) {
      arguments.record_automatic("samples", *comparison.samples);
    }
    print_summary(start.state(options[0].simulation.seed), comparison, times.back());
  }
  if (draws) {
    write_exit_report(comparisons, run.staging(), figure);
  }
  const int status = run.finish(exit_table(comparisons).csv(), {});
  run.draw("exits", figure);
  return status;
}

int run_check(Arguments& arguments) {
  Inputs inputs(arguments);
  const Start start = inputs.start();
  const std::vector<Index> steps = parse_integer_list("steps", arguments.text("steps"));
  const CheckOptions options = inputs.check();
  const FigureOptions figure = read_figure_options(arguments);

  Run run("check", arguments, &inputs, check_report_files());
  const CheckReport report = check(start, steps, options, run.progress()).value();
  run.computed();
  arguments.record_automatic("engine", engine_name(report.curve.engine));
  if (report.eps) {
    arguments.record_automatic("eps", *report.eps);
  }
  print_summary(report);
  const bool draws = arguments.given("out");
  if (draws) {
    write_check_report(report, run.staging(), figure);
  }
  const int status = run.finish(check_table(report).csv(), check_json(report), {});
  run.draw("check", figure);
  return report.verdict() == Verdict::disagrees ? 1 : status;
}

} // namespace bbpflow::cli
