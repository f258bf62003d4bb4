#include "bbpflow/core/files.hpp"
#include "commands.hpp"
#include "number_lists.hpp"
#include "run.hpp"
#include "summaries.hpp"

namespace bbpflow::cli {
namespace {

ControlProblem read_problem(Arguments& arguments, Inputs& inputs) {
  inputs.require_plain_training("a sweep");
  const Cost cost = inputs.cost();
  const double eps = arguments.given("eps") ? arguments.number("eps") : 0;
  const Index batch = arguments.integer("batch");
  const Index steps = parse_integer_list("steps", arguments.text("steps")).back();
  const double eta = arguments.number("eta");
  const auto separated =
      arguments.text("theory") == "auto" ? inputs.separated_start() : std::nullopt;
  const bool suits = separated && suits_volterra(*separated, batch, eps, steps, eta, cost);
  const bool by_volterra =
      arguments.choice<bool>("theory", {{"auto", suits}, {"volterra", true}, {"meanfield", false}});
  arguments.record_automatic("theory", by_volterra ? "volterra" : "meanfield");
  using Theory = decltype(ControlProblem::theory);
  return {by_volterra ? Theory(inputs.volterra_problem()())
                      : MeanFieldProblem{inputs.start().state(arguments.seed("seed")), batch, eps},
          steps, eta, cost};
}

} // namespace

int run_control(Arguments& arguments) {
  Inputs inputs(arguments);
  const ControlProblem problem = read_problem(arguments, inputs);
  const Energy energy{arguments.number("local-weight"), arguments.number("beta")};
  SweepOptions options{.knots = arguments.integer("knots"),
                       .most_sweeps = arguments.integer("most-sweeps"),
                       .denoiser = inputs.denoiser()};
  const auto training = arguments.flag("confirm") ? std::optional(inputs.replicas()) : std::nullopt;
  if (!training) {
    arguments.forbid_typed({"replicas", "engine", "device", "precision"}, "confirm");
  }
  if (problem.cost.margins.empty()) {
    arguments.forbid_typed({"softness"}, "margins");
  }

  Run run("control", arguments, &inputs,
          {"control.csv", "control.json", "knots.csv", "energy.csv"});
  options.progress = run.progress();
  const Result<ControlSolution> result =
      schedule_by_name(problem, arguments.text("rule"), energy, options);
  const ControlSolution& solution = result.partial();
  Status status = result.status();
  if (solution.sweeps == 0) {
    throw ComputationFailed(status.message);
  }
  std::optional<Confirmation> confirmation;
  if (training) {
    const Result<Confirmation> trained = confirm(problem, solution, *training, run.progress());
    confirmation = trained.ok() ? std::optional(trained.value()) : std::nullopt;
    status = status.ok() ? trained.status() : status;
  }
  if (arguments.given("out")) {
    const auto knots = diagnose(problem, solution.schedule, energy, options).partial();
    write_file(run.staging() / "knots.csv", knot_table(solution.schedule, knots).csv());
    write_file(run.staging() / "energy.csv", energy_table(solution.schedule, knots).csv());
  }
  run.computed();
  print_summary(solution, confirmation);
  return run.finish(schedule_table(solution.schedule).csv(), control_json(result, confirmation),
                    status);
}

} // namespace bbpflow::cli
