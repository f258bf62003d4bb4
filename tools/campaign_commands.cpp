#include "bbpflow/bbpflow.hpp"
#include "commands.hpp"
#include "grid.hpp"
#include "number_lists.hpp"
#include "run.hpp"
#include "run_record.hpp"
#include "summaries.hpp"

#include <algorithm>

namespace bbpflow::cli {
namespace {

using std::filesystem::path;

const std::vector<std::string> result_files{"points.csv", "curves.csv", "exits.csv", "run.json"};

/// The shard n/n may also be called 0/n, so that an array of jobs may count from 0 or from 1.
Share read_shard(Arguments& arguments) {
  const std::string text = arguments.text("shard");
  const std::vector<std::string> parts = split(text, '/');
  const auto part = [&](int i) { return to_integer("shard", parse_number("shard", parts[i])); };
  if (parts.size() != 2 || part(0) < 0 || part(0) > part(1) || part(1) < 1 || part(1) > 1'000'000) {
    throw InvalidInput(
        "shard",
        fmt::format("must be i/n, with i from 1 to n and n at most 1e6, but is '{}'", text));
  }
  return {(part(0) + part(1) - 1) % part(1), part(1)};
}

/// The value that a point has used of an option, or nothing if that does not apply there.
std::string label(Arguments& arguments, const std::string& name, const std::string& typed) {
  if (arguments.placeholder(name) == "FILE") { // =1+1 must not become a spreadsheet's formula
    return typed.find_first_of("=+-@") == 0 ? "./" + typed : typed;
  }
  const Json used = arguments.resolved().value(name, Json(""));
  return used.is_number_float() ? fmt::format("{}", used.get<double>()) : spelled(used);
}

/// Returns the point, and its part of run.json.
std::pair<CampaignPoint, Json> read_point(Arguments arguments, const std::vector<std::string>& axes,
                                          const Grid::Point& source, const path& file,
                                          const Ranks& ranks) {
  arguments.apply(source.config, file);
  Inputs inputs(arguments);
  CampaignPoint point{.start = inputs.start()};
  if (arguments.given("times") && !arguments.on_command_line("steps")) {
    arguments.forbid("steps", "times");
    point.times = parse_list("times", arguments.text("times"));
    point.options = inputs.exits(inputs.matrix());
  } else if (arguments.given("steps")) {
    arguments.forbid("times", "steps");
    point.steps = parse_integer_list("steps", arguments.text("steps"));
    point.options = {.simulation = inputs.training(), .simulate = !arguments.flag("no-simulation")};
  } else {
    throw InvalidInput("campaign", "needs times, for exit times and curves, or steps, for curves");
  }
  SimulationOptions& options = point.options.simulation;
  options.gpu = ranks.number_on_node;
  options.threads = options.threads == 0 ? ranks.cores : options.threads;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    point.labels.push_back(label(arguments, axes[i], source.labels.at(i)));
  }
  arguments.resolved().erase("threads"); // shards may differ in it
  return {
      point,
      {{"labels", point.labels}, {"options", arguments.resolved()}, {"inputs", inputs.record()}}};
}

/// Takes out of each point's `part` the entries that all points share.
Json take_shared(Json& points, const std::string& part) {
  Json shared = Json::object();
  for (const Json first = points.front()[part]; const auto& entry : first.items()) {
    const auto agrees = [&](const Json& point) {
      return point[part].value(entry.key(), Json()) == entry.value();
    };
    if (std::ranges::all_of(points, agrees)) {
      shared[entry.key()] = entry.value();
      for (Json& point : points) {
        point[part].erase(entry.key());
      }
    }
  }
  return shared;
}

Campaign read_campaign(const Arguments& arguments, const Grid& grid, const path& file,
                       const Ranks& ranks) {
  Campaign campaign{.axes = grid.axes};
  for (std::string& name : campaign.axes) {
    std::ranges::replace(name, '-', '_');
  }
  Json points = Json::array();
  for (const Grid::Point& source : grid.points) {
    try {
      auto [point, record] = read_point(arguments, grid.axes, source, file, ranks);
      campaign.points.push_back(std::move(point));
      points.push_back(std::move(record));
    } catch (const InvalidInput& error) {
      throw InvalidInput(error.subject(),
                         error.problem() + point_suffix(campaign.axes, source.labels));
    }
  }
  Json record{{"options", take_shared(points, "options")},
              {"inputs", take_shared(points, "inputs")}};
  record["axes"] = grid.axes;
  record["points"] = std::move(points);
  campaign.description = record.dump(-1, ' ', false, Json::error_handler_t::replace);
  return campaign;
}

/// The description, with what rules chose at each point. A program's own campaign has no options.
Json recorded_options(const CampaignResult& result) {
  Json record = Json::parse(result.description, nullptr, false);
  if (!record.contains("points") || !record.contains("options")) {
    return {{"options", Json::object()}, {"points", Json::array()}};
  }
  for (std::size_t i = 0; i < result.points.size(); ++i) {
    Json& point = record["points"][i];
    point["automatic"] = Json::array();
    const auto note = [&](const std::string& name, const Json& value) {
      if (point["options"].value(name, record["options"].value(name, Json("auto"))) == "auto") {
        point["options"][name] = value;
        point["automatic"].push_back(name);
      }
    };
    if (const auto eps = result.points[i].exits.eps) {
      note("eps", *eps);
    }
    if (const auto samples = result.points[i].exits.samples) {
      note("samples", *samples);
    }
    if (const auto engine = result.points[i].exits.engine) {
      note("engine", engine_name(*engine));
    }
  }
  return record;
}

/// A campaign's own folder always follows its work. Any other result is replaced only if asked.
ResultFolder claim(const path& folder, bool may_replace) {
  record_to_replace(folder, "campaign");
  return {folder, result_files, may_replace};
}

int write_result(const CampaignResult& result, const path& destination, bool may_replace) {
  const auto count = [&](const auto& holds) { return std::ranges::count_if(result.points, holds); };
  const auto failed = count([](const PointResult& point) { return !point.status.ok(); });
  const Status status =
      failed == 0
          ? Status{}
          : Status{Status::Code::diverged,
                   fmt::format("at {} of {} points a replica diverged or a flow failed; the "
                               "tables leave those out, and points.csv counts them",
                               failed, result.points.size())};
  const bool has_exits = count([](const PointResult& point) {
                           return point.exits.theory || point.exits.simulation;
                         }) > 0;
  const std::string curves = curve_table(result).csv();
  const std::string exits = exit_table(result).csv();

  ResultFolder folder = claim(destination, may_replace);
  write_file(folder.staging() / "points.csv", point_table(result).csv());
  write_file(folder.staging() / "curves.csv", curves);
  if (has_exits) {
    write_file(folder.staging() / "exits.csv", exits);
  }
  write_file(folder.staging() / "run.json",
             format_run_record("campaign", status, recorded_options(result)));
  folder.commit();
  print_summary(result);
  fmt::print(stderr, "Results are in {}.\n", destination.string());
  return print_result(has_exits ? exits : curves, status);
}

} // namespace

int run_campaign(Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands();
  if (operands.size() + (arguments.given("config") ? 1 : 0) != 1) {
    throw InvalidInput("campaign", "needs one file: bbpflow campaign FILE --out DIR");
  }
  const path file = operands.empty() ? Arguments(arguments).text("config") : operands.front();
  const Grid grid = read_grid(file, arguments);
  if (grid.points.empty()) {
    throw InvalidInput(file, "records no options");
  }
  Arguments own = arguments;
  own.apply(grid.points.front().config, file);
  const path folder = own.text("out");
  const Share shard = read_shard(own);
  const bool overwrite = own.flag("overwrite");
  const Ranks ranks = join_ranks();
  const Campaign campaign = read_campaign(arguments, grid, file, ranks);
  if (!holds_campaign(folder) && std::ranges::any_of(result_files, [&](const std::string& name) {
        return exists(folder / name);
      })) {
    claim(folder, overwrite);
  }

  ProgressBar bar;
  const CampaignOptions options{.share = shard.part(ranks.number, ranks.count),
                                .checkpoint_seconds = own.number("checkpoint-seconds"),
                                .overwrite = overwrite,
                                .progress = [&](double fraction) { bar.show(fraction); }};
  const CampaignWork work = bbpflow::run_campaign(campaign, folder, options);
  bar.finish();
  print_summary(work, options.share);
  leave_ranks(ranks);
  if (ranks.number > 0) {
    return 0;
  }
  if (shard.count > 1) {
    fmt::print(stderr, "Once all {} shards are done, run bbpflow merge on their folders.\n",
               shard.count);
    return 0;
  }
  return write_result(merge_campaign({folder}), folder, true);
}

int run_merge(Arguments& arguments) {
  const std::vector<path> folders(arguments.operands().begin(), arguments.operands().end());
  const CampaignResult result = merge_campaign(folders);
  const path destination = folders.size() == 1 && !arguments.given("out")
                               ? folders.front()
                               : path(arguments.text("out"));
  const bool is_own = std::ranges::any_of(folders, [&](const path& folder) {
    return exists(destination) && equivalent(folder, destination);
  });
  return write_result(result, destination, is_own || arguments.flag("overwrite"));
}

} // namespace bbpflow::cli
