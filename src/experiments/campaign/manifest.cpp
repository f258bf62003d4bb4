#include "experiments/campaign/manifest.hpp"

#include "bbpflow/core/files.hpp"
#include "core/require.hpp"
#include "core/stored_json.hpp"

namespace bbpflow::detail {
namespace {

constexpr StoredFormat manifest_format{"bbpflow-campaign", 1};

Json to_json(const PointPlan& plan) {
  const ExitComparison& outline = plan.outline;
  Json json{{"labels", plan.labels},
            {"settings", plan.settings},
            {"key", plan.key},
            {"replicas", plan.replicas},
            {"flows", plan.flows},
            {"simulations", plan.simulations},
            {"reports", plan.reports},
            {"by_time", plan.by_time},
            {"why_no_theory", outline.why_no_theory},
            {"noise_to_signal", outline.noise_to_signal}};
  if (outline.samples) {
    json["probe"] = {{"hessian", outline.matrix == MatrixKind::hessian},
                     {"samples", *outline.samples},
                     {"caveat", outline.caveat}};
  }
  if (outline.eps) {
    json["eps"] = *outline.eps;
  }
  if (outline.engine) {
    json["reduced_engine"] = outline.engine == Engine::reduced;
  }
  if (outline.large_dimension_times) {
    json["large_dimension_times"] = to_list(*outline.large_dimension_times);
  }
  return json;
}

PointPlan to_plan(const Json& json) {
  PointPlan plan{.labels = json.at("labels"),
                 .settings = json.at("settings"),
                 .key = json.at("key"),
                 .replicas = json.at("replicas"),
                 .flows = json.at("flows"),
                 .simulations = json.at("simulations"),
                 .reports = json.at("reports"),
                 .by_time = json.at("by_time"),
                 .outline = {.why_no_theory = json.at("why_no_theory"),
                             .noise_to_signal = to_number(json.at("noise_to_signal"))}};
  if (json.contains("probe")) {
    const Json& probe = json["probe"];
    plan.outline.matrix =
        probe.at("hessian").get<bool>() ? MatrixKind::hessian : MatrixKind::gradient;
    plan.outline.samples = probe.at("samples").get<Index>();
    plan.outline.caveat = probe.at("caveat");
  }
  if (json.contains("eps")) {
    plan.outline.eps = json["eps"].get<double>();
  }
  if (json.contains("reduced_engine")) {
    plan.outline.engine = json["reduced_engine"].get<bool>() ? Engine::reduced : Engine::direct;
  }
  if (json.contains("large_dimension_times")) {
    plan.outline.large_dimension_times = to_vector(json["large_dimension_times"]);
  }
  return plan;
}

std::string first_difference(const PointPlan& before, const PointPlan& now) {
  const auto options = [](const PointPlan& plan) {
    auto all = plan.settings;
    all["replicas"] = std::to_string(plan.replicas);
    all["no-simulation"] = plan.simulations == 0 ? "true" : "false";
    return all;
  };
  auto old_options = options(before);
  auto new_options = options(now);
  auto names = old_options;
  names.insert(new_options.begin(), new_options.end());
  const auto shown = [](const std::string& value) { return value.empty() ? "unset" : value; };
  for (const auto& [name, unused] : names) {
    if (old_options[name] != new_options[name]) {
      return fmt::format("{} is {}, not {}", name, shown(old_options[name]),
                         shown(new_options[name]));
    }
  }
  return {};
}

} // namespace

std::string first_difference(const Manifest& before, const Manifest& now) {
  if (before.points.size() != now.points.size()) {
    return fmt::format("it has {} points, not {}", before.points.size(), now.points.size());
  }
  for (std::size_t i = 0; i < now.points.size(); ++i) {
    if (const std::string found = first_difference(before.points[i], now.points[i]);
        !found.empty()) {
      return fmt::format("at its point {}, {}", i + 1, found);
    }
  }
  return {};
}

std::string format_manifest(const Manifest& manifest) {
  Json points = Json::array();
  for (const PointPlan& plan : manifest.points) {
    points.push_back(to_json(plan));
  }
  Json file = manifest_format.head();
  file.update({{"axes", manifest.axes}, {"points", points}, {"description", manifest.description}});
  return file.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Manifest read_manifest(const std::filesystem::path& file) {
  try {
    const Json json = Json::parse(read_file(file));
    manifest_format.require_of(json, file);
    Manifest manifest{.axes = json.at("axes"), .description = json.at("description")};
    for (const Json& point : json.at("points")) {
      manifest.points.push_back(to_plan(point));
    }
    return manifest;
  } catch (const Json::exception&) {
    throw InvalidInput(
        file, "is damaged; delete it and run the campaign with --overwrite, which finds all "
              "finished work");
  }
}

} // namespace bbpflow::detail
