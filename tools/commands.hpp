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
int run_campaign(Arguments& arguments);
int run_merge(Arguments& arguments);

} // namespace bbpflow::cli
