#include "inputs.hpp"

#include "bbpflow/core/files.hpp"
#include "bbpflow/model/state_file.hpp"
#include "number_lists.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bbpflow::cli {
namespace {

enum class Optimizer : std::uint8_t { muon, sgd, newton_schulz };

const std::array<std::string, 8> parts_of_a_start{"dim", "width",      "modes", "gamma",
                                                  "mu",  "init-scale", "init",  "teacher"};

} // namespace

Start Inputs::start() {
  const auto typed = [&](const std::string& name) { return arguments_.on_command_line(name); };
  if (const Json& inputs = arguments_.recorded_inputs();
      inputs.contains("start") && !typed("state") &&
      std::ranges::none_of(parts_of_a_start, typed)) {
    for (const std::string& name : parts_of_a_start) {
      arguments_.carry_over(name);
    }
    arguments_.carry_over("state");
    return remembered(parse_state(inputs["start"].dump(), "config"));
  }
  if (arguments_.given("state")) {
    for (const std::string& name : parts_of_a_start) {
      arguments_.forbid(name, "state");
    }
    return remembered(read_state(arguments_.path("state")));
  }

  std::optional<Matrix> directions;
  if (arguments_.given("teacher")) {
    directions = read_matrix(arguments_.path("teacher"));
    settle("modes", directions->cols(), "teacher");
  }
  if (arguments_.given("init")) {
    arguments_.forbid("init-scale", "init");
    const Matrix weights = read_matrix(arguments_.path("init"));
    settle("dim", weights.rows(), "init");
    settle("width", weights.cols(), "init");
    return remembered({directions ? FrameState::from_weights(teacher(), weights, *directions)
                                  : FrameState::from_weights(teacher(), weights)});
  }
  if (directions) {
    // A random start looks alike from every teacher, so only the file's shape and soundness count.
    settle("dim", directions->rows(), "teacher");
    static_cast<void>(FrameState::from_weights(teacher(), directions->col(0), *directions));
    arguments_.resolved().erase("teacher");
  }
  return RandomStart{.teacher = teacher(),
                     .dim = size("dim"),
                     .width = size("width"),
                     .scale = arguments_.number("init-scale")};
}

FrameState Inputs::remembered(SavedState saved) {
  return start_from_file_.emplace(std::move(saved)).state;
}

void Inputs::settle(const std::string& name, Index value, const std::string& source) {
  const bool binding = arguments_.on_command_line(name) || settled_.contains(name) ||
                       (arguments_.given(name) && !arguments_.on_command_line(source));
  if (binding && size(name) != value) {
    throw InvalidInput(name, fmt::format("is {}, but --{} makes it {}; weights are d x P and the "
                                         "teacher d x k, with k strengths",
                                         size(name), source, value));
  }
  settled_[name] = value;
  arguments_.resolved()[name] = value;
}

Index Inputs::size(const std::string& name) {
  return settled_.contains(name) ? settled_[name] : arguments_.integer(name);
}

Teacher Inputs::teacher() {
  if (!arguments_.given("mu")) {
    return Teacher::power_law(size("modes"), arguments_.number("gamma"));
  }
  arguments_.forbid("gamma", "mu");
  const std::vector<double> strengths = parse_list("mu", arguments_.text("mu"));
  settle("modes", std::ssize(strengths), "mu");
  return Teacher(Eigen::Map<const Vector>(strengths.data(), std::ssize(strengths)));
}

std::optional<Schedule> Inputs::schedule() {
  if (!arguments_.given("schedule")) {
    return std::nullopt;
  }
  const std::filesystem::path file = arguments_.path("schedule");
  const Json& inputs = arguments_.recorded_inputs();
  const bool recorded = inputs.contains("schedule") && !arguments_.on_command_line("schedule");
  schedule_text_ = recorded ? inputs["schedule"].get<std::string>() : read_file(file);
  return Schedule::parse(schedule_text_, file);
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

FlowOptions Inputs::flow(const FrameState& start) {
  // A config file may describe training, which the flow must then model.
  const std::string optimizer = arguments_.skipped("optimizer").value_or("muon");
  const auto refuse = [](const std::string& what) {
    throw InvalidInput("config", fmt::format("it sets {}, which the flow does not model", what));
  };
  if (optimizer != "muon" && optimizer != "sgd") {
    refuse(fmt::format("the optimizer {}", optimizer));
  }
  for (const char* name : {"momentum", "weight-decay", "dataset-size"}) {
    if (parse_number(name, arguments_.skipped(name).value_or("0")) != 0) {
      refuse(name);
    }
  }

  PowerFilter filter = power_filter();
  if (!filter.eps) {
    filter.eps =
        start_from_file_ && start_from_file_->eps ? start_from_file_->eps : default_flow_eps(start);
  }
  const bool descends = optimizer == "sgd" && !arguments_.on_command_line("exponent");
  if (descends) {
    arguments_.resolved()["exponent"] = 1.0;
  }
  return {.policy = policy(descends ? std::optional(1.0) : std::nullopt),
          .filter = filter,
          .tolerance = arguments_.number("tolerance"),
          .precision = arguments_.choice<Precision>(
              "precision", {{"double", Precision::float64}, {"extended", Precision::extended}})};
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
  options.threads = small_integer("threads");
}

SimulationOptions Inputs::training() {
  SimulationOptions options;
  const auto optimizer =
      arguments_.choice<Optimizer>("optimizer", {{"muon", Optimizer::muon},
                                                 {"sgd", Optimizer::sgd},
                                                 {"newton-schulz", Optimizer::newton_schulz}});
  if (optimizer == Optimizer::newton_schulz) {
    arguments_.forbid("eps", "optimizer");
    options.filter = NewtonSchulzFilter{.iterations = small_integer("ns-iterations")};
    options.policy = policy(0);
  } else {
    arguments_.forbid("ns-iterations", "optimizer");
    options.filter = power_filter();
    options.policy = policy(optimizer == Optimizer::sgd ? std::optional(1.0) : std::nullopt);
  }
  options.momentum = arguments_.number("momentum");
  options.nesterov = arguments_.flag("nesterov");
  options.weight_decay = arguments_.number("weight-decay");
  options.batch = arguments_.integer("batch");
  if (arguments_.given("dataset-size")) {
    options.dataset_size = arguments_.integer("dataset-size");
  }
  options.replicas = arguments_.integer("replicas");
  options.seed = arguments_.seed("seed");
  options.first_batch = start_from_file_ ? start_from_file_->batches_drawn : 0;
  read_machine(options);
  return options;
}

ExitOptions Inputs::exits(MatrixKind matrix) {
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
  const std::string text = arguments_.text("matrix");
  if (text == "all") {
    return {all_matrices.begin(), all_matrices.end()};
  }
  std::vector<MatrixKind> kinds;
  for (const std::string& word : split(text, ',')) {
    const auto* kind = std::ranges::find(all_matrices, word, matrix_name);
    if (kind == all_matrices.end() || std::ranges::count(kinds, *kind) > 0) {
      throw InvalidInput(
          "matrix",
          fmt::format("must name weight, gradient or hessian, each at most once, but is '{}'",
                      text));
    }
    kinds.push_back(*kind);
  }
  return kinds;
}

int Inputs::small_integer(const std::string& name) {
  const std::int64_t value = arguments_.integer(name);
  if (!std::in_range<int>(value)) {
    throw InvalidInput(name, fmt::format("{} is out of range", value));
  }
  return static_cast<int>(value);
}

Json Inputs::record() const {
  Json inputs = Json::object();
  if (start_from_file_) {
    inputs["start"] = Json::parse(format_state(*start_from_file_));
  }
  if (!schedule_text_.empty()) {
    inputs["schedule"] = schedule_text_;
  }
  return inputs;
}

} // namespace bbpflow::cli
