// One mode's row of exit times, for one comparison's table and for a campaign's.
#pragma once

#include "bbpflow/report/tables.hpp"

namespace bbpflow::detail {

[[nodiscard]] std::vector<std::string> exit_columns();
void add_exit_cells(const ExitComparison& comparison, Index mode, Table& table);

} // namespace bbpflow::detail
