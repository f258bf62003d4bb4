// What the figures share.
#pragma once

#include "bbpflow/report/figures.hpp"

namespace bbpflow::detail {

/// The start of the script `name`.gp: the options, the size in inches, and the common style.
[[nodiscard]] std::string script_head(const std::string& name, const FigureOptions& options,
                                      double width, double height);

/// `tables`, with that script and every figure that it may draw.
[[nodiscard]] std::vector<std::string> with_figure_files(std::vector<std::string> tables,
                                                         const std::string& name);

} // namespace bbpflow::detail
