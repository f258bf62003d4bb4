#include "bbpflow/report/tables.hpp"

#include "core/require.hpp"
#include "report/exit_cells.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace bbpflow {
namespace {

using Number = std::optional<double>;
using Side = std::optional<ExitSide>;
using Names = std::vector<std::string>;

const std::string matrix_name = "weight";

/// `names`, followed by the patterns for each mode in turn.
Names with_modes(Names names, Index modes, const Names& patterns) {
  for (Index mode = 1; mode <= modes; ++mode) {
    for (const std::string& pattern : patterns) {
      names.push_back(fmt::format(fmt::runtime(pattern), mode));
    }
  }
  return names;
}

/// A number from a side, if that side was computed.
template <class Read>
Number from(const Side& side, Read read) {
  return side ? Number(read(*side)) : std::nullopt;
}

std::vector<double> to_list(const Vector& vector) {
  return {vector.begin(), vector.end()};
}

} // namespace

Table flow_table(const FlowPath& path, Index modes) {
  Table table(with_modes({"t", "risk"}, modes, {"r_{}"}));
  for (const FlowPoint& point : path.points) {
    table.add(point.time, point.risk);
    for (const double overlap : point.overlaps) {
      table.add(overlap);
    }
  }
  return table;
}

Table curve_table(const LearningCurve& curve, Index modes) {
  Table table(with_modes({"step", "t", "risk", "risk_se"}, modes, {"r_{}", "r_{}_se"}));
  for (const CurvePoint& point : curve.points) {
    table.add(point.step, point.time, point.risk.value, point.risk.standard_error);
    for (const Estimate& overlap : point.overlaps) {
      table.add(overlap.value, overlap.standard_error);
    }
  }
  return table;
}

std::string spectrum_json(const Spectrum& spectrum) {
  using Json = nlohmann::ordered_json;
  Json outliers = Json::array();
  for (const Outlier& outlier : spectrum.outliers) {
    outliers.push_back({{"value", outlier.value},
                        {"residue", outlier.residue},
                        {"mode", outlier.mode ? Json(*outlier.mode + 1) : Json()},
                        {"teacher_mass", to_list(outlier.teacher_mass)}});
  }
  const Json json{
      {"format", "bbpflow-spectrum"},  {"format_version", 1},
      {"matrix", matrix_name},         {"status", spectrum.edges.empty() ? "no bulk" : "ok"},
      {"edges", spectrum.edges},       {"threshold", spectrum.threshold},
      {"outliers", outliers},          {"margins", to_list(spectrum.margins)},
      {"bulk", to_list(spectrum.bulk)}};
  return json.dump(2) + '\n';
}

namespace detail {

Names exit_columns() {
  return {"matrix",        "mode",      "t_theory",
          "t_sim",         "t_sim_se",  "t_theory_se",
          "ratio",         "ratio_se",  "replicas",
          "never_theory",  "never_sim", "t_capture_theory",
          "t_capture_sim", "t_large_d", "fell_back_theory",
          "fell_back_sim"};
}

void add_exit_cells(const ExitComparison& comparison, Index mode, Table& table) {
  const ExitSide& any = comparison.either_side();
  const Side& theory = comparison.theory;
  const Side& simulation = comparison.simulation;
  const auto time = [&](const ExitSide& side) { return side.exit_times[mode].value; };
  const auto error = [&](const ExitSide& side) { return side.exit_times[mode].standard_error; };
  const auto never = [&](const ExitSide& side) { return side.never_exit[mode]; };
  const auto capture = [&](const ExitSide& side) { return side.capture_times[mode].value; };
  const auto fell_back = [&](const ExitSide& side) { return side.fell_back[mode]; };
  const auto ratio = comparison.ratios.empty() ? std::nullopt : comparison.ratios[mode];
  const auto& limit = comparison.large_dimension_times;
  table.add(matrix_name, mode + 1, from(theory, time), from(simulation, time),
            from(simulation, error), from(theory, error), ratio ? ratio->value : Number(),
            ratio ? ratio->standard_error : Number(), std::ssize(any.replicas), from(theory, never),
            from(simulation, never), from(theory, capture), from(simulation, capture),
            limit ? (*limit)[mode] : Number(), from(theory, fell_back),
            from(simulation, fell_back));
}

} // namespace detail

Table exit_table(const ExitComparison& comparison) {
  Table table(detail::exit_columns());
  for (Index mode = 0; mode < std::ssize(comparison.either_side().exit_times); ++mode) {
    detail::add_exit_cells(comparison, mode, table);
  }
  return table;
}

Table replica_exit_table(const ExitComparison& comparison) {
  Table table(
      {"matrix", "replica", "mode", "t_theory", "t_sim", "t_capture_theory", "t_capture_sim"});
  const ExitSide& any = comparison.either_side();
  for (Index i = 0; i < std::ssize(any.replicas); ++i) {
    for (Index mode = 0; mode < std::ssize(any.exit_times); ++mode) {
      const auto time = [&](const ExitSide& side) { return side.replicas[i].exit_times[mode]; };
      const auto capture = [&](const ExitSide& side) {
        return side.replicas[i].capture_times[mode];
      };
      table.add(matrix_name, i + 1, mode + 1, from(comparison.theory, time),
                from(comparison.simulation, time), from(comparison.theory, capture),
                from(comparison.simulation, capture));
    }
  }
  return table;
}

Table crossing_table(const ExitComparison& comparison) {
  Table table({"matrix", "source", "replica", "mode", "t", "direction"});
  const auto add_side = [&](const std::string& source, const Side& side) {
    for (Index i = 0; side && i < std::ssize(side->replicas); ++i) {
      const auto& crossings = side->replicas[i].crossings;
      for (Index mode = 0; mode < std::ssize(crossings); ++mode) {
        for (const Crossing& crossing : crossings[mode]) {
          table.add(matrix_name, source, i + 1, mode + 1, crossing.time,
                    std::string(crossing.outward ? "out" : "in"));
        }
      }
    }
  };
  add_side("theory", comparison.theory);
  add_side("sim", comparison.simulation);
  return table;
}

Table branch_table(const std::vector<TimedSpectrum>& spectra) {
  detail::require(!spectra.empty(), "spectra", "needs at least one");
  const Index modes = spectra.front().spectrum.margins.size();
  Names names{"t", "edge", "threshold"};
  for (int decile = 0; decile <= 10; ++decile) {
    names.push_back(fmt::format("bulk_q{}", 10 * decile));
  }
  Table table(with_modes(names, modes, {"branch_{}", "residue_{}"}));
  for (const auto& [time, spectrum] : spectra) {
    table.add(time, spectrum.edges.empty() ? Number() : spectrum.edges.back(), spectrum.threshold);
    std::vector<double> hidden(spectrum.eigenvalues.begin() + std::ssize(spectrum.outliers),
                               spectrum.eigenvalues.end());
    std::ranges::sort(hidden);
    for (int decile = 0; decile <= 10; ++decile) {
      table.add(hidden.empty() ? Number() : quantile(hidden, decile / 10.0));
    }
    for (Index mode = 0; mode < modes; ++mode) {
      const auto outlier = std::ranges::find(spectrum.outliers, mode, &Outlier::mode);
      const bool visible = outlier != spectrum.outliers.end();
      table.add(visible ? outlier->value : Number(), visible ? outlier->residue : Number());
    }
  }
  return table;
}

} // namespace bbpflow
