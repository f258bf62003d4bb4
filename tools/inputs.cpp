#include "inputs.hpp"

#include "number_lists.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bbpflow::cli {
namespace {

enum class Optimizer : std::uint8_t { muon, sgd, newton_schulz, promo, sam };

} // namespace

std::optional<Schedule> Inputs::schedule() {
  if (!arguments_.given("schedule")) {
    return std::nullopt;
  }
  const auto [text, file] = recorded_text("schedule");
  return Schedule::parse(text, file);
}

Policy Inputs::policy(std::optional<double> fixed_exponent) {
  const std::optional<Schedule> rows = schedule();
  Control control;
  if (rows && !rows->exponents().empty()) {
    arguments_.forbid("exponent", "schedule");
    if (fixed_exponent) {
      throw InvalidInput("schedule", "sets a, which only --optimizer muon has");
    }
  } else {
    control.exponent = fixed_exponent ? *fixed_exponent : arguments_.number("exponent");
  }
  if (fixed_exponent && arguments_.given("exponent") &&
      arguments_.number("exponent") != *fixed_exponent) {
    arguments_.forbid("exponent", "optimizer");
    arguments_.resolved().erase("exponent");
  }
  if (rows && !rows->etas().empty()) {
    arguments_.forbid("eta", "schedule");
  } else if (arguments_.knows("eta")) {
    control.eta = arguments_.number("eta");
  }
  return rows ? Policy(*rows, control) : Policy(control);
}

PowerFilter Inputs::power_filter() {
  return {arguments_.given("eps") ? std::optional(arguments_.number("eps")) : std::nullopt};
}

Precision Inputs::theory_precision() {
  return arguments_.choice<Precision>(
      "precision", {{"double", Precision::float64}, {"extended", Precision::extended}});
}

bool Inputs::require_plain_training(const std::string& theory) {
  const std::string optimizer = arguments_.skipped("optimizer").value_or("muon");
  const auto refuse = [&](const std::string& what) {
    throw InvalidInput("config", fmt::format("it sets {}, which {} does not model", what, theory));
  };
  if (optimizer != "muon" && optimizer != "sgd") {
    refuse(fmt::format("the optimizer {}", optimizer));
  }
  for (const char* name : {"momentum", "weight-decay", "dataset-size"}) {
    if (parse_number(name, arguments_.skipped(name).value_or("0")) != 0) {
      refuse(name);
    }
  }
  if (arguments_.skipped("feedback")) {
    refuse("feedback");
  }
  return optimizer == "sgd";
}

Policy Inputs::plain_policy(const std::string& theory) {
  const bool descends = require_plain_training(theory) && !arguments_.on_command_line("exponent");
  if (descends) {
    arguments_.resolved()["exponent"] = 1.0;
  }
  return policy(descends ? std::optional(1.0) : std::nullopt);
}

FlowOptions Inputs::flow(const FrameState& start) {
  PowerFilter filter = power_filter();
  if (!filter.eps) {
    filter.eps =
        start_from_file_ && start_from_file_->eps ? start_from_file_->eps : default_flow_eps(start);
  }
  return {.policy = plain_policy("the flow"),
          .filter = filter,
          .tolerance = arguments_.number("tolerance"),
          .precision = theory_precision()};
}

MeanFieldOptions Inputs::mean_field() {
  return {plain_policy("the mean field"), power_filter().eps.value_or(0),
          arguments_.integer("batch")};
}

VolterraOptions Inputs::volterra() {
  return {.policy = plain_policy("the Volterra equation"),
          .tolerance = arguments_.number("tolerance"),
          .precision = theory_precision()};
}

template <class Options>
void Inputs::read_machine(Options& options) {
  options.engine = arguments_.choice<Engine>(
      "engine",
      {{"auto", Engine::automatic}, {"direct", Engine::direct}, {"reduced", Engine::reduced}});
  options.device =
      arguments_.choice<Device>("device", {{"cpu", Device::cpu}, {"cuda", Device::cuda}});
  options.precision = arguments_.choice<Precision>(
      "precision", {{"double", Precision::float64}, {"float", Precision::float32}});
  options.threads = arguments_.small_integer("threads");
}

SimulationOptions Inputs::replicas() {
  SimulationOptions options{.replicas = arguments_.integer("replicas"),
                            .seed = arguments_.seed("seed")};
  options.first_batch = start_from_file_ ? start_from_file_->batches_drawn : 0;
  read_machine(options);
  return options;
}

DenoiserOptions Inputs::denoiser() {
  using Source = DenoiserOptions::Source;
  return {arguments_.choice<Source>(
              "denoiser", {{"meanfield", Source::mean_field}, {"outliers", Source::outliers}}),
          arguments_.number("bandwidth")};
}

Policy Inputs::feedback(double eps, Index batch) {
  arguments_.forbid("schedule", "feedback");
  const ClosedLoop loop{arguments_.number("eta"), batch, eps, denoiser()};
  using Choice = std::variant<Rule, DenoisingFilter>;
  const auto choice =
      arguments_.choice<Choice>("feedback", {{"adiabatic", adiabatic_rule()},
                                             {"local", local_rule()},
                                             {"amp", amp_rule()},
                                             {"blockwise", DenoisingFilter::blockwise},
                                             {"full", DenoisingFilter::full}});
  if (const auto* filter = std::get_if<DenoisingFilter>(&choice)) {
    return closed_loop(*filter, arguments_.number("exponent"), loop);
  }
  arguments_.forbid("exponent", "feedback");
  return closed_loop(std::get<Rule>(choice), loop);
}

Cost Inputs::cost() {
  const auto terms = [&](const std::string& list, const std::string& weight) {
    std::vector<CostTerm> found;
    if (arguments_.given(list)) {
      for (const Margin margin : arguments_.choices(list, all_margins, margin_name)) {
        found.push_back({margin, arguments_.number(weight)});
      }
    } else if (arguments_.on_command_line(weight)) {
      throw InvalidInput(weight, "needs --" + list);
    }
    return found;
  };
  return {arguments_.number("log-risk-weight"), arguments_.number("risk-weight"),
          terms("margins", "margin-weight"),    terms("contacts", "contact-weight"),
          arguments_.number("softness"),        samples()};
}

PromoSchedule Inputs::promo() {
  PromoSchedule schedule{parse_promo_shape(arguments_.text("promo-schedule"))};
  if (std::holds_alternative<double>(schedule.shape)) {
    arguments_.forbid_typed({"promo-steps"}, "promo-schedule");
  } else if (arguments_.given("promo-steps")) {
    schedule.epochs = arguments_.integer("promo-steps");
  } else {
    if (!arguments_.given("steps") && arguments_.given("schedule")) {
      throw InvalidInput("promo-steps", "is required with --times and a --schedule");
    }
    const double steps =
        arguments_.given("steps")
            ? parse_list("steps", arguments_.text("steps")).back()
            : parse_list("times", arguments_.text("times")).back() / arguments_.number("eta");
    schedule.epochs = steps > 1 ? std::llround(std::min(steps, 1e15)) : 1;
    arguments_.record_automatic("promo-steps", schedule.epochs);
  }
  return schedule;
}

SimulationOptions Inputs::training() {
  if (arguments_.skipped("feedback")) {
    throw InvalidInput("config", "it sets feedback, which only simulate has");
  }
  SimulationOptions options = replicas();
  options.batch = arguments_.integer("batch");
  const auto optimizer =
      arguments_.choice<Optimizer>("optimizer", {{"muon", Optimizer::muon},
                                                 {"sgd", Optimizer::sgd},
                                                 {"newton-schulz", Optimizer::newton_schulz},
                                                 {"promo", Optimizer::promo},
                                                 {"sam", Optimizer::sam}});
  if (optimizer != Optimizer::muon || !arguments_.given("feedback")) {
    arguments_.forbid("feedback", "optimizer");
    arguments_.forbid_typed({"denoiser", "bandwidth"}, "feedback");
  }
  if (optimizer == Optimizer::promo) {
    options.promo = promo();
  } else {
    arguments_.forbid_typed({"promo-schedule", "promo-steps"}, "optimizer");
  }
  if (optimizer == Optimizer::sam) {
    options.sam_radius = arguments_.number("sam-radius");
  } else {
    arguments_.forbid_typed({"sam-radius"}, "optimizer");
  }
  if (optimizer == Optimizer::newton_schulz || optimizer == Optimizer::promo) {
    arguments_.forbid("eps", "optimizer");
    options.filter = NewtonSchulzFilter{.iterations = arguments_.small_integer("ns-iterations")};
    options.policy = policy(0);
  } else {
    arguments_.forbid("ns-iterations", "optimizer");
    options.filter = power_filter();
    options.policy = optimizer != Optimizer::muon ? policy(1)
                     : arguments_.given("feedback")
                         ? feedback(power_filter().eps.value_or(0), options.batch)
                         : policy(std::nullopt);
  }
  options.momentum = arguments_.number("momentum");
  options.nesterov = arguments_.flag("nesterov");
  options.weight_decay = arguments_.number("weight-decay");
  if (arguments_.given("dataset-size")) {
    options.dataset_size = arguments_.integer("dataset-size");
  }
  return options;
}

ExitOptions Inputs::exits(MatrixKind matrix) {
  if (matrix == MatrixKind::weight && arguments_.resolved().value("separated", false)) {
    throw InvalidInput("separated", "has a flat bulk, and so no weight exit times");
  }
  ExitOptions options{
      .simulation = training(),
      .simulate = !arguments_.flag("no-simulation"),
      .rule = arguments_.choice<ExitRule>(
          "exit-rule", {{"longest", ExitRule::longest}, {"first", ExitRule::first}}),
      .flow_tolerance = arguments_.number("tolerance"),
      .matrix = matrix,
      .path = arguments_.choice<PathChoice>("path", {{"paired", PathChoice::paired},
                                                     {"flow", PathChoice::flow},
                                                     {"training", PathChoice::training}})};
  if (matrix != MatrixKind::weight) {
    options.samples = samples();
    options.probe = arguments_.choice<ProbeRule>("probe", {{"frozen", ProbeRule::frozen},
                                                           {"fresh", ProbeRule::fresh},
                                                           {"reused", ProbeRule::reused}});
  }
  return options;
}

CheckOptions Inputs::check() {
  return {training(), arguments_.choices("links", all_links, link_name), samples(),
          arguments_.integer("probes"), arguments_.number("theory-eta-factor")};
}

SpectrumOptions Inputs::spectrum(MatrixKind matrix) {
  SpectrumOptions options{
      .matrix = matrix,
      .probe = {.samples = samples(), .seed = arguments_.seed("seed")},
      .probes = arguments_.integer("probes"),
      .law = arguments_.choice<InputLaw>("law", {{"annealed", InputLaw::annealed},
                                                 {"quenched", InputLaw::quenched},
                                                 {"gaussian", InputLaw::gaussian}}),
      .density_points = arguments_.integer("density-points")};
  read_machine(options.probe);
  if (matrix == MatrixKind::gradient) {
    arguments_.forbid_typed({"nodes", "outermost"}, "matrix");
    return options;
  }
  options.nodes = arguments_.integer("nodes");
  if (arguments_.given("outermost")) {
    options.outermost = arguments_.integer("outermost");
  }
  return options;
}

/// Zero stands for the default.
Index Inputs::samples() {
  const Index count = arguments_.given("samples") ? arguments_.integer("samples") : 0;
  if (count < 1 && arguments_.given("samples")) {
    throw InvalidInput("samples", fmt::format("must be at least 1, but is {}", count));
  }
  return count;
}

MatrixKind Inputs::matrix() {
  const std::vector<MatrixKind> kinds = matrices();
  if (kinds.size() != 1) {
    throw InvalidInput(
        "matrix",
        R"(takes one matrix here, or in a campaign a list such as ["weight", "gradient"])");
  }
  return kinds.front();
}

std::vector<MatrixKind> Inputs::matrices() {
  return arguments_.choices("matrix", all_matrices, matrix_name);
}

} // namespace bbpflow::cli
