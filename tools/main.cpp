#include "bbpflow/core/error.hpp"
#include "bbpflow/core/version.hpp"
#include "commands.hpp"
#include "option_groups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>

namespace bbpflow::cli {
namespace {

constexpr int failed_computation = 1;
constexpr int bad_input = 2;

struct Command {
  std::string name;
  std::string description;
  std::vector<const OptionGroup*> groups;
  int (*run)(Arguments&);
  std::string operands; ///< a command that has any reads its own files
};

std::vector<Command> commands() {
  return {
      {"flow",
       "Risk and overlaps along the population flow, as CSV",
       {&flow_options, &model_options, &filter_options, &output_options},
       run_flow},
      {"simulate",
       "Risk and overlaps in training, averaged over replicas, as CSV",
       {&simulate_options, &model_options, &filter_options, &training_options, &machine_options,
        &output_options},
       run_simulate},
      {"meanfield",
       "Risk and overlaps in training, predicted by the mean-field map, as CSV",
       {&mean_field_options, &model_options, &filter_options, &output_options},
       run_mean_field},
      {"volterra",
       "The risk near the teacher, predicted by the Volterra equation, as CSV",
       {&volterra_options, &model_options, &filter_options, &output_options},
       run_volterra},
      {"control",
       "A schedule of the exponent, with its predicted gain, as CSV",
       {&control_options, &cost_options, &model_options, &machine_options, &output_options},
       run_control},
      {"spectrum",
       "Edges, outliers and density of one matrix at one state, as JSON and a figure",
       {&spectrum_options, &model_options, &machine_options, &output_options},
       run_spectrum},
      {"exits",
       "When each mode leaves the bulk, theory beside simulation, as CSV and a figure",
       {&exits_options, &model_options, &filter_options, &training_options, &machine_options,
        &output_options},
       run_exits},
      {"check",
       "Every link of the theory that applies, against simulation, as CSV and a figure",
       {&check_options, &model_options, &filter_options, &training_options, &machine_options,
        &output_options},
       run_check},
      {"longtail",
       "Optimisers on a network with long-tailed classes, as CSV and a figure",
       {&longtail_options, &image_options, &network_training_options, &output_options},
       run_longtail},
      {"figure",
       "A figure of the paper by its number, all of them, or one from your own recipe",
       {&figure_options},
       run_figure,
       "FIGURES"},
      {"campaign",
       "Those measurements over the grid in a TOML file; the same command resumes",
       {&campaign_options, &model_options, &filter_options, &training_options, &machine_options},
       run_campaign,
       "FILE"},
      {"merge",
       "The tables of a campaign, from the folders of its shards",
       {&merge_options},
       run_merge,
       "FOLDERS"}};
}

std::string usage() {
  std::string text = "Theory and simulation of Muon on power-law phase retrieval.\n"
                     "Usage: bbpflow COMMAND [OPTIONS], or bbpflow COMMAND --help\n\n";
  for (const Command& command : commands()) {
    text += fmt::format("  {:<10}{}\n", command.name, command.description);
  }
  return text;
}

/// The library names a parameter as its option is named, but with underscores.
std::string describe(const InvalidInput& error) {
  std::string name = error.subject();
  std::ranges::replace(name, '_', '-');
  return is_option_of_any_command(name) ? fmt::format("--{}: {}", name, error.problem())
                                        : error.what();
}

int dispatch(const std::vector<std::string>& words) {
  const std::string first = words.empty() ? "" : words.front();
  if (first == "--help" || first == "-h" || first == "help") {
    std::cout << usage();
    return 0;
  }
  if (first == "--version") {
    std::cout << "bbpflow " << version() << '\n';
    return 0;
  }
  for (const Command& command : commands()) {
    if (command.name == first) {
      Arguments arguments(command.name, command.description, command.operands, command.groups,
                          {words.begin() + 1, words.end()});
      if (command.operands.empty()) {
        arguments.read_config();
      }
      return command.run(arguments);
    }
  }
  std::cerr << (first.empty() ? "" : "bbpflow: '" + first + "' is not a command\n") << usage();
  return bad_input;
}

int fail(const std::string& message, int status) {
  std::cerr << "bbpflow: " << message << '\n';
  return status;
}

} // namespace

int run_configured(const std::string& name, const ConfigFile& config,
                   const std::filesystem::path& file) {
  for (const Command& command : commands()) {
    if (command.name == name && command.operands.empty()) {
      Arguments arguments(command.name, command.description, "", command.groups, {});
      arguments.apply(config, file);
      return command.run(arguments);
    }
  }
  throw InvalidInput(file, fmt::format("'{}' is not a command that a recipe can run", name));
}

} // namespace bbpflow::cli

int main(int argc, char** argv) {
  using namespace bbpflow::cli;
  try {
    return dispatch({argv + 1, argv + argc});
  } catch (const HelpShown&) {
    return 0;
  } catch (const bbpflow::InvalidInput& error) {
    return fail(describe(error), bad_input);
  } catch (const std::filesystem::filesystem_error& error) {
    return fail(error.what(), bad_input);
  } catch (const std::bad_alloc&) {
    return fail("out of memory; reduce the sizes, or --threads", bad_input);
  } catch (const std::exception& error) {
    return fail(error.what(), failed_computation);
  }
}
