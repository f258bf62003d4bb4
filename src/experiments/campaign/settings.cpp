// Names a point by its options. Threads and the device are left out: they change at most rounding.
#include "experiments/campaign/manifest.hpp"

#include "core/durable_files.hpp"

#include <fmt/ranges.h>

namespace bbpflow::detail {
namespace {

using Settings = std::map<std::string, std::string>;

/// Twelve digits, since another machine's power function may round the last ones otherwise.
template <class Range>
std::string listed(const Range& values) {
  constexpr std::size_t longest = 60;
  std::string text;
  for (const auto value : values) {
    text += fmt::format("{}{:.12g}", text.empty() ? "" : ",", static_cast<double>(value));
  }
  return text.size() <= longest
             ? text
             : fmt::format("{} values with the digest {}", std::size(values), digest(text));
}

void describe_start(const Start& start, Settings& settings) {
  const auto describe_shape = [&](const Teacher& teacher, Index dim, Index width) {
    settings["mu"] = listed(teacher.strengths());
    settings["dim"] = std::to_string(dim);
    settings["width"] = std::to_string(width);
  };
  if (const RandomStart* random = start.random()) {
    describe_shape(random->teacher, random->dim, random->width);
    settings["init-scale"] = fmt::to_string(random->scale);
  } else {
    const FrameState state = start.state(0);
    describe_shape(state.teacher(), state.dim(), state.width());
    settings["the start's digest"] =
        digest(fmt::to_string(fmt::join(state.factor().reshaped(), ",")));
  }
}

void describe_update(const SimulationOptions& options, const std::string& labels,
                     Settings& settings) {
  const auto& schedule = options.policy.schedule();
  if (options.policy.has_callback()) {
    settings["the callback's labels"] = labels;
  } else {
    const Control control = options.policy.at(0, {});
    const auto column = [](const std::vector<double>& values, double constant) {
      return values.empty() ? fmt::to_string(constant) : listed(values);
    };
    const std::vector<double> none;
    settings["exponent"] = column(schedule ? schedule->exponents() : none, control.exponent);
    settings["eta"] = column(schedule ? schedule->etas() : none, control.eta);
    settings["the schedule's times"] = listed(schedule ? schedule->times() : none);
  }
  if (const auto* power = std::get_if<PowerFilter>(&options.filter)) {
    settings["eps"] = power->eps ? fmt::to_string(*power->eps) : "by rule";
  } else if (const auto* iteration = std::get_if<NewtonSchulzFilter>(&options.filter)) {
    settings["ns-iterations"] =
        fmt::format("{} of ({}, {}, {})", iteration->iterations, iteration->linear,
                    iteration->cubic, iteration->quintic);
  } else {
    settings["the filter's labels"] = labels;
  }
  settings["momentum"] = fmt::to_string(options.momentum);
  settings["nesterov"] = fmt::to_string(options.nesterov);
  settings["weight-decay"] = fmt::to_string(options.weight_decay);
  if (const auto& promo = options.promo) {
    settings["promo-schedule"] = promo_shape_name(promo->shape);
    settings["promo-steps"] = fmt::format("{} x {}", promo->epochs, promo->steps_per_epoch);
  }
  if (options.sam_radius > 0) {
    settings["sam-radius"] = fmt::to_string(options.sam_radius);
  }
}

} // namespace

void identify(const CampaignPoint& point, PointPlan& plan) {
  const SimulationOptions& options = point.options.simulation;
  Settings settings{
      {"batch", std::to_string(options.batch)},
      {"dataset-size", std::to_string(options.dataset_size.value_or(0))},
      {"seed", std::to_string(options.seed)},
      {"the first batch", std::to_string(options.first_batch)},
      {"precision", options.precision == Precision::float32 ? "float" : "double"},
      {"engine", engine_name(resolve_engine(point.start.state(options.seed), options))}};
  describe_start(point.start, settings);
  describe_update(options, fmt::format("{}", point.labels), settings);
  if (point.times.empty()) {
    settings["steps"] = listed(point.steps);
  } else {
    settings["times"] = listed(point.times);
    settings["matrix"] = matrix_name(point.options.matrix);
    if (point.options.matrix != MatrixKind::weight) {
      const bool reused = point.options.probe == ProbeRule::reused;
      settings["samples"] =
          reused ? "all"
                 : std::to_string(sample_count(point.options.samples, point.start.state(0).dim()));
      settings["the probe's engine"] = engine_name(options.engine);
      settings["probe"] =
          std::array{"frozen", "fresh", "reused"}.at(static_cast<std::size_t>(point.options.probe));
    }
    settings["exit-rule"] = point.options.rule == ExitRule::first ? "first" : "longest";
    settings["tolerance"] = fmt::to_string(point.options.flow_tolerance);
  }
  std::string text;
  for (const auto& [name, value] : settings) {
    text += fmt::format("{}={}\n", name, value);
  }
  plan.labels = point.labels;
  plan.settings = std::move(settings);
  plan.key = digest(text);
}

} // namespace bbpflow::detail
