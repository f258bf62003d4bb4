// The tables and the figure of a long-tailed comparison; docs/longtail.md lists the columns.
#pragma once

#include "bbpflow/longtail/comparison.hpp"
#include "bbpflow/report/figures.hpp"
#include "bbpflow/report/table.hpp"

namespace bbpflow {

/// Its optimiser, and whatever else sets it apart from the others.
[[nodiscard]] std::string method_label(const LongTailComparison& comparison, const Method& method);

/// A row for each method, and after those one for each with its classifier re-trained.
[[nodiscard]] Table accuracy_table(const LongTailComparison& comparison);
/// A row for each method and measured class.
[[nodiscard]] Table curvature_table(const LongTailComparison& comparison);

/// Writes those, the tables of runs, classes, epochs, densities and overheads, and longtail.gp.
void write_longtail_report(const LongTailComparison& comparison,
                           const std::filesystem::path& folder, const FigureOptions& options = {});
[[nodiscard]] std::vector<std::string> longtail_report_files();

} // namespace bbpflow
