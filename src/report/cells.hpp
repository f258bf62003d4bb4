// Runs of cells that several tables share.
#pragma once

#include "bbpflow/report/tables.hpp"

namespace bbpflow::detail {

using Names = std::vector<std::string>;

/// `names`, followed by the patterns for each mode in turn.
[[nodiscard]] Names with_modes(Names names, Index modes, const Names& patterns);

/// One mode's exit times.
[[nodiscard]] Names exit_columns();
void add_exit_cells(const ExitComparison& comparison, Index mode, Table& table);

/// `names`, followed by those of one outlier.
[[nodiscard]] Names with_outlier_columns(Names names);
void add_outlier_cells(const Outlier& outlier, Table& table);

} // namespace bbpflow::detail
