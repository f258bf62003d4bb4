#include "grid.hpp"

#include "bbpflow/core/files.hpp"
#include "run_record.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bbpflow::cli {
namespace {

constexpr std::size_t most_points = 100'000;

/// These say how to run the campaign, not what it computes.
bool belongs_to_the_run(const std::string& name) {
  return std::ranges::count(std::array<std::string_view, 6>{"out", "overwrite", "shard", "threads",
                                                            "device", "checkpoint-seconds"},
                            name) > 0;
}

class Expander {
public:
  Expander(std::filesystem::path file, const Arguments& arguments)
      : file_(std::move(file)), arguments_(arguments) {}

  Grid expand(Json common) {
    const Json cases = common.value("case", Json::array({Json::object()}));
    common.erase("case");
    if (!cases.is_array() || cases.empty() || !std::ranges::all_of(cases, &Json::is_object)) {
      throw InvalidInput(file_, "write [[case]], with double brackets, above each case");
    }
    for (const Json& own : cases) {
      add_axes(normalized(own, file_), true);
    }
    add_axes(common, false);
    for (const Json& own : cases) {
      Json options = normalized(own, file_);
      for (const auto& [name, value] : common.items()) {
        options[name] = options.value(name, value);
      }
      add_points(options);
    }
    return std::move(grid_);
  }

private:
  /// An option that takes a list needs a list of lists to vary.
  [[nodiscard]] bool has_alternatives(const std::string& name, const Json& value) const {
    if (value.is_array() && value.empty()) {
      throw InvalidInput(file_, fmt::format("the list for {} is empty", name));
    }
    return value.is_array() && arguments_.knows(name) && !arguments_.on_command_line(name) &&
           (arguments_.placeholder(name) != "LIST" || std::ranges::any_of(value, &Json::is_array));
  }

  void add_axes(const Json& options, bool in_case) {
    for (const auto& [name, value] : options.items()) {
      const bool varies = has_alternatives(name, value) ||
                          (in_case && arguments_.knows(name) && !arguments_.on_command_line(name));
      if (varies && belongs_to_the_run(name)) {
        throw InvalidInput(file_, fmt::format("{} cannot vary between points", name));
      }
      // The tables count the replicas in a column of their own.
      if (varies && name != "replicas" && std::ranges::count(grid_.axes, name) == 0) {
        grid_.axes.push_back(name);
      }
    }
  }

  /// The last axis varies fastest.
  void add_points(const Json& options) {
    std::vector<Json> points{options};
    for (const auto& [name, values] : options.items()) {
      if (!has_alternatives(name, values)) {
        continue;
      }
      if (grid_.points.size() + (points.size() * values.size()) > most_points) {
        throw InvalidInput(file_, fmt::format("its grid has more than {} points", most_points));
      }
      for (Json& point : std::exchange(points, {})) {
        for (const Json& value : values) {
          point[name] = value;
          points.push_back(point);
        }
      }
    }
    for (const Json& point : points) {
      auto& added = grid_.points.emplace_back(Grid::Point{{}, to_config({{"options", point}})});
      for (const std::string& name : grid_.axes) {
        added.labels.push_back(spelled(point.value(name, Json(""))));
      }
    }
  }

  std::filesystem::path file_;
  const Arguments& arguments_;
  Grid grid_;
};

Grid recorded_grid(const Json& record, const Arguments& arguments) {
  Grid grid{.axes = record.value("axes", Json::array())};
  for (const std::string& name : grid.axes) {
    if (arguments.on_command_line(name)) {
      throw InvalidInput(name, "varies in this run.json; change it in the campaign's TOML file");
    }
  }
  for (Json point : record.value("points", Json::array({Json::object()}))) {
    for (const char* part : {"options", "inputs", "automatic"}) {
      if (const Json shared = record.value(part, Json()); !point.contains(part)) {
        point[part] = shared;
      } else if (shared.is_object()) {
        point[part].update(shared);
      }
    }
    grid.points.push_back({point.value("labels", Json::array()), to_config(point)});
  }
  return grid;
}

} // namespace

Grid read_grid(const std::filesystem::path& file, const Arguments& arguments) {
  return file.extension() == ".json"
             ? recorded_grid(read_run_record(file), arguments)
             : Expander(file, arguments)
                   .expand(normalized(parse_toml(read_file(file), file), file));
}

} // namespace bbpflow::cli
