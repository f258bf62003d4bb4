// Every option's name, default and help text.
#pragma once

#include "arguments.hpp"

namespace bbpflow::cli {

extern const OptionGroup model_options;
extern const OptionGroup filter_options;
extern const OptionGroup training_options;
extern const OptionGroup machine_options;
extern const OptionGroup output_options;

extern const OptionGroup flow_options;
extern const OptionGroup simulate_options;
extern const OptionGroup mean_field_options;
extern const OptionGroup volterra_options;
extern const OptionGroup control_options;
extern const OptionGroup cost_options;
extern const OptionGroup spectrum_options;
extern const OptionGroup exits_options;
extern const OptionGroup check_options;
extern const OptionGroup longtail_options;
extern const OptionGroup image_options;
extern const OptionGroup network_training_options;
extern const OptionGroup figure_options;
extern const OptionGroup campaign_options;
extern const OptionGroup merge_options;

/// One config file may serve several commands, so only a name unknown to all is a mistake.
bool is_option_of_any_command(const std::string& name);

} // namespace bbpflow::cli
