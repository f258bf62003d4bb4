#include "core/require.hpp"
#include "report/cells.hpp"

#include <algorithm>

namespace bbpflow {
namespace {

using Comparisons = std::vector<ExitComparison>;
using Number = std::optional<double>;
using Side = std::optional<ExitSide>;

/// A number from a side, if that side was computed.
template <class Read>
Number from(const Side& side, Read read) {
  return side ? Number(read(*side)) : std::nullopt;
}

/// Calls `visit(matrix, source, side)` for each side that was computed.
template <class Visit>
void for_each_side(const Comparisons& comparisons, const Visit& visit) {
  for (const ExitComparison& one : comparisons) {
    for (const auto& [source, side] :
         {std::pair{"theory", &one.theory}, {"sim", &one.simulation}}) {
      if (*side) {
        visit(std::string(matrix_name(one.matrix)), std::string(source), **side);
      }
    }
  }
}

} // namespace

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
  table.add(std::string(matrix_name(comparison.matrix)), mode + 1, from(theory, time),
            from(simulation, time), from(simulation, error), from(theory, error),
            ratio ? ratio->value : Number(), ratio ? ratio->standard_error : Number(),
            std::ssize(any.replicas), from(theory, never), from(simulation, never),
            from(theory, capture), from(simulation, capture), limit ? (*limit)[mode] : Number(),
            from(theory, fell_back), from(simulation, fell_back));
}

} // namespace detail

Table exit_table(const Comparisons& comparisons) {
  Table table(detail::exit_columns());
  for (const ExitComparison& comparison : comparisons) {
    for (Index mode = 0; mode < std::ssize(comparison.either_side().exit_times); ++mode) {
      detail::add_exit_cells(comparison, mode, table);
    }
  }
  return table;
}

Table replica_exit_table(const Comparisons& comparisons) {
  Table table(
      {"matrix", "replica", "mode", "t_theory", "t_sim", "t_capture_theory", "t_capture_sim"});
  for (const ExitComparison& comparison : comparisons) {
    const ExitSide& any = comparison.either_side();
    for (Index i = 0; i < std::ssize(any.replicas); ++i) {
      for (Index mode = 0; mode < std::ssize(any.exit_times); ++mode) {
        const auto time = [&](const ExitSide& side) { return side.replicas[i].exit_times[mode]; };
        const auto capture = [&](const ExitSide& side) {
          return side.replicas[i].capture_times[mode];
        };
        table.add(std::string(matrix_name(comparison.matrix)), i + 1, mode + 1,
                  from(comparison.theory, time), from(comparison.simulation, time),
                  from(comparison.theory, capture), from(comparison.simulation, capture));
      }
    }
  }
  return table;
}

Table crossing_table(const Comparisons& comparisons) {
  Table table({"matrix", "source", "replica", "mode", "t", "direction"});
  for_each_side(comparisons, [&](const auto& matrix, const auto& source, const ExitSide& side) {
    for (Index i = 0; i < std::ssize(side.replicas); ++i) {
      const auto& crossings = side.replicas[i].crossings;
      for (Index mode = 0; mode < std::ssize(crossings); ++mode) {
        for (const Crossing& crossing : crossings[mode]) {
          table.add(matrix, source, i + 1, mode + 1, crossing.time,
                    std::string(crossing.outward ? "out" : "in"));
        }
      }
    }
  });
  return table;
}

Table outlier_table(const Comparisons& comparisons) {
  Table table(detail::with_outlier_columns({"matrix", "source", "t"}));
  for_each_side(comparisons, [&](const auto& matrix, const auto& source, const ExitSide& side) {
    for (const TimedSpectrum& timed : side.spectra) {
      for (const Outlier& outlier : timed.spectrum.outliers) {
        detail::add_outlier_cells(outlier, table.add(matrix, source, timed.time));
      }
    }
  });
  return table;
}

Table reuse_table(const Comparisons& comparisons) {
  Table table(
      {"matrix", "t", "root", "residue", "labels", "fresh_root", "fresh_residue", "fresh_labels"});
  for_each_side(comparisons, [&](const auto& matrix, const auto& /*source*/, const ExitSide& side) {
    for (const TimedSpectrum& timed : side.spectra) {
      if (timed.reuse) {
        const auto& [reused, fresh] = *timed.reuse;
        table.add(matrix, timed.time, reused.root, reused.residue, reused.labels, fresh.root,
                  fresh.residue, fresh.labels);
      }
    }
  });
  return table;
}

Table branch_table(const std::vector<TimedSpectrum>& spectra) {
  detail::require(!spectra.empty(), "spectra", "needs at least one");
  const Index modes = spectra.front().spectrum.margins.size();
  detail::Names names{"t", "edge", "threshold", "lower_edge", "lower_threshold"};
  for (int decile = 0; decile <= 10; ++decile) {
    names.push_back(fmt::format("bulk_q{}", 10 * decile));
  }
  Table table(detail::with_modes(names, modes, {"branch_{}", "residue_{}"}));
  for (const TimedSpectrum& timed : spectra) {
    const Spectrum& spectrum = timed.spectrum;
    const bool has_bulk = !spectrum.edges.empty();
    table.add(timed.time, has_bulk ? spectrum.edges.back() : Number(), spectrum.threshold,
              has_bulk && spectrum.lower_threshold ? spectrum.edges.front() : Number(),
              spectrum.lower_threshold);
    std::vector<double> hidden(spectrum.eigenvalues.begin(), spectrum.eigenvalues.end());
    std::erase_if(hidden, [&](double value) {
      return value > spectrum.threshold || value < spectrum.lower_threshold;
    });
    std::ranges::sort(hidden);
    for (int decile = 0; decile <= 10; ++decile) {
      table.add(hidden.empty() ? Number() : quantile(hidden, decile / 10.0));
    }
    for (Index mode = 0; mode < modes; ++mode) {
      const Outlier* branch = spectrum.branch(mode);
      table.add(branch != nullptr ? branch->value : Number(),
                branch != nullptr ? branch->residue : Number());
    }
  }
  return table;
}

} // namespace bbpflow
