// The predicted learning curves.
#include "bbpflow/core/files.hpp"
#include "bbpflow/volterra/best_constant.hpp"
#include "commands.hpp"
#include "number_lists.hpp"
#include "run.hpp"
#include "summaries.hpp"

#include <algorithm>

namespace bbpflow::cli {
namespace {

const std::vector<std::string> volterra_files{"volterra.csv", "volterra.json", "modes.csv",
                                              "front.csv"};

/// The one list of reports that counts: that of the command line, or else a config file's first.
std::pair<Clock, std::vector<double>> read_reports(Arguments& arguments) {
  const std::array<std::string, 3> names{"steps", "times", "taus"};
  const auto* chosen = std::ranges::max_element(names, {}, [&](const std::string& name) {
    return std::pair(arguments.on_command_line(name), arguments.given(name));
  });
  for (const std::string& name : names) {
    if (name != *chosen) {
      arguments.forbid_typed({name}, *chosen);
    }
  }
  const auto clock = static_cast<Clock>(chosen - names.begin());
  if (clock != Clock::steps) {
    return {clock, parse_list(*chosen, arguments.text(*chosen))};
  }
  const auto steps = parse_integer_list("steps", arguments.text("steps"));
  return {clock, {steps.begin(), steps.end()}};
}

/// What --best leaves as it is.
HeldControl read_held(Arguments& arguments, Control control) {
  arguments.forbid("schedule", "best");
  const auto held = arguments.choice<HeldControl>(
      "best", {{"a", {.eta = control.eta}}, {"eta", {.exponent = control.exponent}}, {"both", {}}});
  for (const auto& [name, value] :
       {std::pair("exponent", held.exponent), std::pair("eta", held.eta)}) {
    if (!value) {
      arguments.forbid_typed({name}, "best");
    }
  }
  return held;
}

BestConstant find_best(const VolterraProblem& problem, const Control& control,
                       Arguments& arguments) {
  const HeldControl held = read_held(arguments, control);
  const auto horizon = [&] {
    arguments.forbid_typed({"times", "taus"}, "best");
    return static_cast<double>(parse_integer_list("steps", arguments.text("steps")).back());
  };
  const BestConstant best =
      arguments.given("target-risk")
          ? best_for_target(problem, arguments.number("target-risk"), held).value()
          : best_for_horizon(problem, horizon(), held).value();
  fmt::print(stderr, "Best is a = {:.4g} with eta = {:.4g}: a risk of {:.6g} after {:.6g} steps.\n",
             best.control.exponent, best.control.eta, best.risk, best.steps);
  print_caveat(caveat(best.indicators));
  // Any command can then run the result from run.json.
  arguments.resolved()["exponent"] = best.control.exponent;
  arguments.resolved()["eta"] = best.control.eta;
  return best;
}

void write_last_modes(const VolterraProblem& problem, const Policy& policy,
                      const VolterraCurve& curve, const std::filesystem::path& folder) {
  if (problem.model() != nullptr && curve.last) {
    write_file(folder / "modes.csv", mode_table(problem, *curve.last).csv());
    const double exponent = policy.at(curve.points.back().time, {}).exponent;
    write_file(folder / "front.csv", front_table(problem.model()->teacher,
                                                 curve.last->front().value_or(Front{}), exponent)
                                         .csv());
  }
}

int print_coefficients(Arguments& arguments, Inputs& inputs) {
  arguments.forbid_typed(
      {"best", "target-risk", "mode-scales", "kernel", "json", "schedule", "save-states"},
      "coefficients");
  const double exponent = inputs.volterra().policy.at(0, {}).exponent;
  // With eps > 0 they depend on the risk, and are those of the start.
  const bool needs_start = arguments.given("state") || arguments.given("init") ||
                           (arguments.given("eps") && arguments.number("eps") != 0);
  const auto problem = needs_start ? std::optional(inputs.volterra_problem()()) : std::nullopt;
  const VolterraModel model = problem ? *problem->model() : inputs.volterra_model();
  Run run("volterra", arguments, &inputs, volterra_files);
  const ModeCoefficients coefficients =
      model.coefficients(exponent, problem ? problem->initial_risk() : 1);
  run.computed();
  return run.finish(coefficient_table(coefficients).csv(), {});
}

} // namespace

int run_mean_field(Arguments& arguments) {
  Inputs inputs(arguments);
  const std::optional<SeparatedState> separated = inputs.separated_start();
  const auto frame =
      separated ? std::nullopt : std::optional(inputs.start().state(arguments.seed("seed")));
  const std::vector<Index> steps = parse_integer_list("steps", arguments.text("steps"));
  const MeanFieldOptions options = inputs.mean_field();

  Run run("meanfield", arguments, &inputs, {"meanfield.csv", "meanfield.json"});
  MeanFieldObservers observers{.progress = run.progress()};
  if (run.saves_states()) {
    observers.state = [&](Index step, double time, const FrameState& state) {
      run.save_state(fmt::format("step-{:06}", step), {state, time});
    };
  }
  const auto result = separated ? solve_mean_field(*separated, steps, options, observers)
                                : solve_mean_field(*frame, steps, options, observers);
  run.computed();
  arguments.record_automatic("eps", options.eps);
  const MeanFieldPath& path = result.partial();
  print_summary(path);
  return run.finish(curve_table(path, separated ? separated->modes() : frame->modes()).csv(),
                    curve_json(path), result.status());
}

int run_volterra(Arguments& arguments) {
  Inputs inputs(arguments);
  if (arguments.flag("coefficients")) {
    arguments.forbid("mode-table", "coefficients");
    return print_coefficients(arguments, inputs);
  }
  const auto build_problem = inputs.volterra_problem();
  VolterraOptions options = inputs.volterra();
  const bool has_target = arguments.given("target-risk");
  if (has_target && !arguments.given("best")) {
    throw InvalidInput("target-risk", "needs --best a, eta or both");
  }
  const bool ends_at_target = has_target && !arguments.given("steps") &&
                              !arguments.given("times") && !arguments.given("taus");
  std::vector<double> reports;
  if (!ends_at_target) {
    std::tie(options.clock, reports) = read_reports(arguments);
  }
  const bool keeps_scales = arguments.flag("mode-scales");
  const bool shows_kernel = arguments.flag("kernel");
  if (shows_kernel && options.policy.schedule()) {
    throw InvalidInput("kernel", "exists only at a constant exponent and step size");
  }

  Run run("volterra", arguments, &inputs, volterra_files);
  const VolterraProblem problem = build_problem();
  if (arguments.given("best")) {
    const BestConstant best = find_best(problem, options.policy.at(0, {}), arguments);
    options.policy = best.control;
    reports = ends_at_target ? spaced(0, best.steps, 11, false) : reports;
  }
  const auto equation =
      shows_kernel ? std::optional(problem.equation(options.policy.at(0, {}))) : std::nullopt;
  if (constexpr double most_cells = 1e8;
      keeps_scales &&
      static_cast<double>(problem.start().size() * std::ssize(reports)) > most_cells) {
    throw InvalidInput(
        "mode-scales",
        fmt::format("would print more than {} numbers; report fewer steps", most_cells));
  }
  std::vector<Vector> scales;
  Index count = 0;
  const auto keep = [&](const VolterraPoint& point, const VolterraState& state) {
    if (keeps_scales) {
      scales.push_back(state.scales());
    }
    if (run.saves_states()) {
      run.save_state(fmt::format("point-{:06}", ++count), {state.frame(), point.time});
    }
  };
  const auto result = solve_volterra(problem, reports, options, {keep, run.progress()});
  run.computed();
  const VolterraCurve& curve = result.partial();
  print_summary(problem, options.policy, curve);
  if (arguments.given("out")) {
    write_last_modes(problem, options.policy, curve, run.staging());
  }
  return run.finish(curve_table(curve, equation, scales).csv(),
                    curve_json(problem, options.policy, curve), result.status());
}

} // namespace bbpflow::cli
