#include "report/cells.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace bbpflow {
namespace {

using detail::Names;

Names quantile_columns(const std::string& prefix) {
  Names names;
  for (const int percent : quantile_percents) {
    names.push_back(fmt::format("{}q{:02}", prefix, percent));
  }
  return names;
}

/// `add_rows(point, begin_row, table)` calls `begin_row()` before the cells of each of its rows.
template <class AddRows>
Table by_point(const CampaignResult& result, const std::vector<Names>& columns,
               const AddRows& add_rows) {
  Names header{"point"};
  header.insert(header.end(), result.axes.begin(), result.axes.end());
  for (const Names& names : columns) {
    header.insert(header.end(), names.begin(), names.end());
  }
  for (std::size_t i = 1; i <= result.axes.size(); ++i) {
    header[i] += std::ranges::count(header, header[i]) > 1 ? "_axis" : "";
  }
  Table table(header);
  for (Index number = 1; const PointResult& point : result.points) {
    const auto begin_row = [&] {
      table.add(number);
      for (const std::string& label : point.labels) {
        table.add(label);
      }
    };
    add_rows(point, begin_row, table);
    ++number;
  }
  return table;
}

void add_exit_quantiles(const std::optional<ExitSide>& side, Index mode, Table& table) {
  std::vector<double> times;
  for (std::size_t i = 0; side && i < side->replicas.size(); ++i) {
    times.push_back(side->replicas[i].exit_times[mode]);
  }
  for (const double time : side ? quantiles(times) : Quantiles{}) {
    table.add(side ? std::optional(time) : std::nullopt);
  }
}

} // namespace

std::string remark(const PointResult& point) {
  Names parts;
  if (!point.status.ok()) {
    parts.push_back(point.status.message);
  }
  if (const std::string& why = point.exits.why_no_theory;
      !why.empty() && why != point.status.message) {
    parts.push_back("no prediction: " + why);
  }
  for (const std::string& note :
       {point.exits.caveat, point.exits.ambiguity(), point.exits.disagreement()}) {
    if (!note.empty()) {
      parts.push_back(note);
    }
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

Table point_table(const CampaignResult& result) {
  return by_point(result, {{"replicas", "diverged", "engine_used", "eps_used", "remark"}},
                  [](const PointResult& point, const auto& begin_row, Table& table) {
                    const auto engine = point.exits.engine;
                    begin_row();
                    table.add(point.replicas, point.diverged,
                              std::string(engine ? engine_name(*engine) : ""), point.exits.eps,
                              remark(point));
                  });
}

Table curve_table(const CampaignResult& result) {
  const auto add_rows = [](const PointResult& point, const auto& begin_row, Table& table) {
    for (const CurveDistribution& row : point.curve) {
      for (Index i = 0; const auto& [mean, values] : row.observables) {
        begin_row();
        table.add(row.requested, row.step, row.time, i == 0 ? "risk" : fmt::format("r_{}", i),
                  mean.value, mean.standard_error);
        for (const double value : values) {
          table.add(value);
        }
        table.add(row.replicas, point.replicas - row.replicas);
        ++i;
      }
    }
  };
  return by_point(result,
                  {{"requested", "step", "t", "observable", "mean", "se"},
                   quantile_columns(""),
                   {"replicas", "diverged"}},
                  add_rows);
}

Table exit_table(const CampaignResult& result) {
  const auto add_rows = [](const PointResult& point, const auto& begin_row, Table& table) {
    const ExitComparison& exits = point.exits;
    const bool has_side = exits.theory || exits.simulation;
    for (Index mode = 0; has_side && mode < std::ssize(exits.either_side().exit_times); ++mode) {
      begin_row();
      detail::add_exit_cells(exits, mode, table);
      table.add(point.diverged);
      add_exit_quantiles(exits.theory, mode, table);
      add_exit_quantiles(exits.simulation, mode, table);
    }
  };
  return by_point(result,
                  {detail::exit_columns(),
                   {"diverged"},
                   quantile_columns("t_theory_"),
                   quantile_columns("t_sim_")},
                  add_rows);
}

} // namespace bbpflow
