// Each command returns its exit status.
#pragma once

#include "arguments.hpp"

namespace bbpflow::cli {

int run_flow(Arguments& arguments);
int run_simulate(Arguments& arguments);
int run_mean_field(Arguments& arguments);
int run_volterra(Arguments& arguments);
int run_control(Arguments& arguments);
int run_spectrum(Arguments& arguments);
int run_exits(Arguments& arguments);
int run_check(Arguments& arguments);
int run_longtail(Arguments& arguments);
int run_figure(Arguments& arguments);
int run_campaign(Arguments& arguments);
int run_merge(Arguments& arguments);

/// A command that takes no operands, with the options of `file`.
int run_configured(const std::string& name, const ConfigFile& config,
                   const std::filesystem::path& file);

} // namespace bbpflow::cli
