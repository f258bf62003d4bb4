#include "bbpflow/core/files.hpp"
#include "bbpflow/report/tables.hpp"
#include "figure_scripts.hpp"
#include "report/gnuplot.hpp"
#include "report/json.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bbpflow {
namespace {

std::optional<double> estimate_of(const CheckRow& row) {
  return row.estimate ? std::optional(row.estimate->value) : std::nullopt;
}

std::optional<double> error_of(const CheckRow& row) {
  return row.estimate ? row.estimate->standard_error : std::nullopt;
}

/// The variables that the fixed part of the script reads. Each link that was compared has a slot of
/// unit width in the second panel.
std::string script_settings(const CheckReport& report) {
  std::string links;
  std::string counts;
  for (const Link link : all_links) {
    const auto count = std::ranges::count_if(
        report.rows, [&](const CheckRow& row) { return row.link == link && row.prediction; });
    if (count > 0) {
      links += fmt::format(" {}", link_name(link));
      counts += fmt::format(" {}", count);
    }
  }
  return fmt::format("links = '{}'\ncounts = '{}'\nverdict = '{}'\n\n", links, counts,
                     verdict_name(report.verdict()));
}

} // namespace

Table check_table(const CheckReport& report) {
  Table table({"link", "quantity", "step", "prediction", "estimate", "standard_error", "tolerance",
               "verdict", "reason"});
  for (const CheckRow& row : report.rows) {
    table.add(std::string(link_name(row.link)), row.quantity,
              row.step ? std::to_string(*row.step) : "", row.prediction, estimate_of(row),
              error_of(row), row.tolerance, std::string(verdict_name(row.verdict)), row.reason);
  }
  return table;
}

std::string check_json(const CheckReport& report) {
  using detail::Json;
  using detail::or_null;
  Json json = detail::json_head("bbpflow-check");
  json.update({{"verdict", verdict_name(report.verdict())},
               {"links", Json::object()},
               {"rows", Json::array()}});
  for (const CheckRow& row : report.rows) {
    if (const char* name = link_name(row.link); !json["links"].contains(name)) {
      json["links"][name] = verdict_name(report.verdict(row.link));
    }
    json["rows"].push_back({{"link", link_name(row.link)},
                            {"quantity", row.quantity},
                            {"step", row.step ? Json(*row.step) : Json()},
                            {"prediction", or_null(row.prediction)},
                            {"estimate", or_null(estimate_of(row))},
                            {"standard_error", or_null(error_of(row))},
                            {"tolerance", or_null(row.tolerance)},
                            {"verdict", verdict_name(row.verdict)},
                            {"reason", or_null(row.reason)}});
  }
  return json.dump(2) + '\n';
}

std::vector<std::string> check_report_files() {
  return detail::with_figure_files({"check.csv", "check.json", "simulate.csv"}, "check");
}

void write_check_report(const CheckReport& report, const std::filesystem::path& folder,
                        const FigureOptions& options) {
  const std::string head = detail::script_head("check", options, 7.2, 2.8);
  const auto& points = report.curve.points;
  write_file(folder / "check.csv", check_table(report).csv());
  write_file(folder / "check.json", check_json(report));
  write_file(folder / "simulate.csv",
             curve_table(report.curve, points.empty() ? 0 : std::ssize(points[0].overlaps)).csv());
  write_file(folder / "check.gp", head + script_settings(report) + detail::check_figure_script);
}

} // namespace bbpflow
