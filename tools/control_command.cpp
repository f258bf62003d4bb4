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
  const bool suits_volterra =
      arguments.given("chi0") && eps == 0 && cost.margins.empty() && cost.contacts.empty();
  const bool by_volterra = arguments.choice<bool>(
      "theory", {{"auto", suits_volterra}, {"volterra", true}, {"meanfield", false}});
  arguments.record_automatic("theory", by_volterra ? "volterra" : "meanfield");
  using Theory = decltype(ControlProblem::theory);
  return {by_volterra ? Theory(inputs.volterra_problem()())
                      : MeanFieldProblem{inputs.start().state(arguments.seed("seed")),
                                         arguments.integer("batch"), eps},
          parse_integer_list("steps", arguments.text("steps")).back(), arguments.number("eta"),
          cost};
}

} // namespace

int run_control(Arguments& arguments) {
  Inputs inputs(arguments);
  const ControlProblem problem = read_problem(arguments, inputs);
  const Energy energy{arguments.number("local-weight"), arguments.number("beta")};
  SweepOptions options{.knots = arguments.integer("knots"),
                       .most_sweeps = arguments.integer("most-sweeps"),
                       .denoiser = inputs.denoiser()};
  const Rule best_constant = [&, best = std::optional<double>()](const Situation&) mutable {
    return *(best = best ? best : best_fixed(problem).value().control.exponent);
  };
  const auto rule = arguments.choice<Rule>("rule", {{"optimal", nullptr},
                                                    {"hard", hard_rule(energy)},
                                                    {"boltzmann", boltzmann_rule(energy)},
                                                    {"local", local_rule()},
                                                    {"amp", amp_rule()},
                                                    {"adiabatic", adiabatic_rule()},
                                                    {"fixed", best_constant}});
  const auto training = arguments.flag("confirm") ? std::optional(inputs.replicas()) : std::nullopt;
  if (!training && arguments.on_command_line("replicas")) {
    throw InvalidInput("replicas", "needs --confirm");
  }

  Run run("control", arguments, inputs, {"control.csv", "control.json"});
  options.progress = run.progress();
  const Result<ControlSolution> result =
      rule ? follow_rule(problem, rule, options) : optimal_schedule(problem, options);
  const ControlSolution& solution = result.partial();
  Status status = result.status();
  if (status.code == Status::Code::diverged) {
    throw ComputationFailed(status.message);
  }
  std::optional<Confirmation> confirmation;
  if (training) {
    const Result<Confirmation> trained = confirm(problem, solution, *training);
    confirmation = trained.ok() ? std::optional(trained.value()) : std::nullopt;
    status = status.ok() ? trained.status() : status;
  }
  const auto knots = arguments.flag("json") || arguments.given("out")
                         ? diagnose(problem, solution.schedule, energy, options).partial()
                         : std::vector<KnotDiagnostics>{};
  run.computed();
  print_summary(solution, confirmation);
  return run.finish(schedule_table(solution.schedule).csv(),
                    control_json(result, knots, confirmation), status);
}

} // namespace bbpflow::cli
