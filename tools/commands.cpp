#include "commands.hpp"

#include "bbpflow/bbpflow.hpp"
#include "number_lists.hpp"
#include "run.hpp"
#include "summaries.hpp"

#include <algorithm>

namespace bbpflow::cli {
namespace {

FigureOptions read_figure_options(Arguments& arguments) {
  FigureOptions figure{.formats = split(arguments.text("format"), ','),
                       .title = arguments.given("title") ? arguments.text("title") : "",
                       .log_time = arguments.flag("log-time")};
  validate(figure);
  return figure;
}

/// The user's times, filled in if they are too few to draw curves through.
std::vector<double> drawing_times(std::vector<double> times, bool logarithmic) {
  constexpr std::size_t enough = 100;
  const double last = times.back();
  if (times.size() >= enough ||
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

} // namespace

int run_flow(Arguments& arguments) {
  Inputs inputs(arguments);
  const FrameState start = inputs.start().state(arguments.seed("seed"));
  const std::vector<double> times = parse_list("times", arguments.text("times"));
  const FlowOptions options = inputs.flow(start);
  const auto eps = std::get<PowerFilter>(options.filter).eps;

  Run run("flow", arguments, inputs, {"flow.csv"});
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

  Run run("simulate", arguments, inputs, {"simulate.csv"});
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
  inputs.matrix();
  const auto method =
      arguments.choice<OutlierMethod>("method", {{"diagonalize", OutlierMethod::diagonalization},
                                                 {"reduced", OutlierMethod::reduced_equation}});

  Run run("spectrum", arguments, inputs, {"spectrum.json"});
  const Spectrum spectrum = weight_spectrum(state, method);
  run.computed();
  run.save_state("state", {state});
  print_summary(state, spectrum);
  return run.finish(spectrum_json(spectrum), {});
}

int run_exits(Arguments& arguments) {
  Inputs inputs(arguments);
  const Start start = inputs.start();
  const std::vector<double> times = parse_list("times", arguments.text("times"));
  const ExitOptions options = inputs.exits();
  const FigureOptions figure = read_figure_options(arguments);

  Run run("exits", arguments, inputs, exit_report_files());
  const bool draws = arguments.given("out");
  const auto result = compare_weight_exits(
      start, draws ? drawing_times(times, figure.log_time) : times, options, run.progress());
  run.computed();
  const ExitComparison& comparison = result.value();
  if (comparison.eps) {
    arguments.record_automatic("eps", *comparison.eps);
  }
  if (comparison.engine) {
    arguments.record_automatic("engine", engine_name(*comparison.engine));
  }
  print_summary(start.state(options.simulation.seed), comparison, times.back());
  if (draws) {
    write_exit_report(comparison, run.staging(), figure);
  }
  const int status = run.finish(exit_table(comparison).csv(), result.status());
  if (draws) {
    draw_exit_figure(run.destination());
    for (const std::string& format : figure.formats) {
      fmt::print(stderr, "Figure: {}\n", (run.destination() / ("exits." + format)).string());
    }
  }
  return status;
}

} // namespace bbpflow::cli
