// The start and the teacher, from options, files or a run's record.
#include "bbpflow/core/files.hpp"
#include "inputs.hpp"
#include "number_lists.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bbpflow::cli {
namespace {

const std::vector<std::string> parts_of_a_start{
    "dim", "width", "modes", "gamma", "mu", "init-scale", "init", "teacher", "separated", "chi0"};

} // namespace

bool Inputs::repeats_recorded_start() const {
  const auto typed = [&](const std::string& name) { return arguments_.on_command_line(name); };
  return arguments_.recorded_inputs().contains("start") && !typed("state") &&
         std::ranges::none_of(parts_of_a_start, typed);
}

Start Inputs::start() {
  if (const auto separated = separated_start()) {
    return separated->frame();
  }
  if (repeats_recorded_start()) {
    for (const std::string& name : parts_of_a_start) {
      arguments_.carry_over(name);
    }
    arguments_.carry_over("state");
    return remembered(parse_state(arguments_.recorded_inputs()["start"].dump(), "config"));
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
    for (const char* name : {"init-scale", "separated", "chi0"}) {
      arguments_.forbid(name, "init");
    }
    const Matrix weights = read_matrix(arguments_.path("init"));
    if (weights.cols() > weights.rows() && !directions && !arguments_.given("dim")) {
      throw InvalidInput(
          "init", fmt::format("is {} x {}, which looks transposed: rows are the d input "
                              "coordinates. If the student really is wider than d, pass --dim {}",
                              weights.rows(), weights.cols(), weights.rows()));
    }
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

std::optional<SeparatedState> Inputs::separated_start() {
  if (arguments_.skipped("mode-table")) {
    throw InvalidInput("config", "it sets a mode-table, which only volterra can solve");
  }
  const bool overruled = repeats_recorded_start() || arguments_.on_command_line("state") ||
                         arguments_.on_command_line("init");
  if (!overruled && arguments_.given("chi0") && !arguments_.on_command_line("separated")) {
    const Teacher strengths = teacher();
    return SeparatedState::near_teacher(strengths, size("dim"), near_scales(strengths));
  }
  if (!overruled && arguments_.given("separated") && arguments_.flag("separated")) {
    for (const char* name : {"chi0", "init", "teacher", "state"}) {
      arguments_.forbid(name, "separated");
    }
    return SeparatedState::start(teacher(), size("dim"), size("width"),
                                 arguments_.number("init-scale"));
  }
  return std::nullopt;
}

Vector Inputs::near_scales(const Teacher& teacher) {
  for (const char* name : {"separated", "init-scale", "init", "teacher", "state"}) {
    arguments_.forbid(name, "chi0");
  }
  settle("width", teacher.modes(), "chi0");
  const double share = arguments_.number("chi0");
  if (share < 0) {
    throw InvalidInput("chi0", fmt::format("must not be negative, but is {}", share));
  }
  return share * teacher.strengths();
}

FrameState Inputs::remembered(SavedState saved) {
  return start_from_file_.emplace(std::move(saved)).state;
}

void Inputs::settle(const std::string& name, Index value, const std::string& source) {
  const bool binding = arguments_.on_command_line(name) || settled_.contains(name) ||
                       (arguments_.given(name) && !arguments_.on_command_line(source));
  if (binding && size(name) != value) {
    throw InvalidInput(
        name, fmt::format("is {}, but --{} makes it {}; {}", size(name), source, value,
                          source == "chi0"
                              ? "near the teacher P = k, so set --modes"
                              : "weights are d x P and the teacher d x k, with k strengths"));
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

std::pair<std::string, std::filesystem::path> Inputs::recorded_text(const std::string& name) {
  const std::filesystem::path file = arguments_.path(name);
  const Json& inputs = arguments_.recorded_inputs();
  const bool recorded = inputs.contains(name) && !arguments_.on_command_line(name);
  return {texts_[name] = recorded ? inputs[name].get<std::string>() : read_file(file), file};
}

VolterraModel Inputs::volterra_model() {
  VolterraModel model{teacher(), size("dim"), arguments_.integer("batch"),
                      power_filter().eps.value_or(0)};
  settle("width", model.teacher.modes(), "chi0");
  return model;
}

std::function<VolterraProblem()> Inputs::volterra_problem() {
  if (arguments_.given("mode-table")) {
    arguments_.forbid_typed(parts_of_a_start, "mode-table");
    arguments_.forbid_typed({"state", "batch", "eps", "coefficients", "save-states"}, "mode-table");
    return [table = recorded_text("mode-table")] {
      return VolterraProblem::parse(table.first, table.second);
    };
  }
  const bool has_state =
      repeats_recorded_start() || arguments_.given("state") || arguments_.given("init");
  if (has_state && !arguments_.on_command_line("chi0")) {
    return [state = start().state(0), batch = arguments_.integer("batch"),
            eps = power_filter().eps.value_or(0)] { return VolterraProblem(state, batch, eps); };
  }
  if (!arguments_.given("chi0")) {
    throw InvalidInput("chi0",
                       "is required, unless --state, --init or --mode-table gives the start; "
                       "from a random start, use meanfield");
  }
  VolterraModel model = volterra_model();
  Vector scales = near_scales(model.teacher);
  return [model = std::move(model), scales = std::move(scales)] {
    return VolterraProblem(model, scales);
  };
}

Json Inputs::record() const {
  Json inputs = Json::object();
  if (start_from_file_) {
    inputs["start"] = Json::parse(format_state(*start_from_file_));
  }
  for (const auto& [name, text] : texts_) {
    inputs[name] = text;
  }
  return inputs;
}

} // namespace bbpflow::cli
