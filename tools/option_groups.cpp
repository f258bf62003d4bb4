#include "option_groups.hpp"

#include "bbpflow/experiments/campaign.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bbpflow::cli {
namespace {

/// Defaults come from the library, so that both interfaces share them.
std::string shown(double value) {
  return fmt::format("{}", value);
}
std::string shown(Index value) {
  return std::to_string(value);
}

const Option times{"times", "LIST", "",
                   "Flow times, as 0,0.5,1 or first:last:count[:log] (required)"};
const Option matrix{"matrix", "WORD", "weight", "weight, gradient or hessian"};
const Option samples{"samples", "N", "", "Inputs n in a gradient or Hessian; by default 32 d"};
const Option probe{
    "probe", "WORD", "frozen",
    "Those inputs are frozen along a path, fresh at each look, or the reused data set"};
const Option path{"path", "WORD", "paired",
                  "paired: theory on the flow, samples on training; or both on flow or training"};
const Option format{"format", "LIST", "png",
                    "Figure formats, of png, pdf and svg; the figure needs --out"};
const Option title{"title", "TEXT", "", "Title of the figure"};
const Option save_states{"save-states", "", "", "Write Q, M and C to the folder states in --out"};
const Option exit_rule{"exit-rule", "WORD", "longest",
                       "The exit starts the longest or the first visible stretch"};
const Option no_simulation{"no-simulation", "", "", "Theory alone"};
const Option flow_tolerance{"tolerance", "X", shown(ExitOptions{}.flow_tolerance),
                            "Relative error of one flow step"};

} // namespace

const OptionGroup model_options{
    "Model",
    {{"dim", "N", "288", "Input dimension d"},
     {"width", "N", "72", "Student width P"},
     {"modes", "N", "5", "Teacher directions k"},
     {"gamma", "X", "1", "Strengths mu_i = i^-gamma"},
     {"mu", "LIST", "", "Any strengths, in place of --gamma"},
     {"init-scale", "X", "1", "The random start has N(0, X^2/d) entries"},
     {"seed", "N", "1", "Seed of the start and of all noise"},
     {"init", "FILE", "", "Your own d x P weights, as .npy or text"},
     {"teacher", "FILE", "", "Your own d x k teacher; by default the first k coordinates"},
     {"state", "FILE", "", "A state from --save-states, in place of all the above but --seed"}}};

const OptionGroup filter_options{
    "Filter",
    {{"exponent", "X", shown(Control{}.exponent), "Singular-value power: 0 is Muon, 1 is descent",
      "-a"},
     {"eps", "X", "", "Softens the power near zero; set by rule with a flow, otherwise 0"},
     {"schedule", "FILE", "", "CSV with the column t, and a, eta or both; linear between rows"}}};

const OptionGroup training_options{
    "Training",
    {{"optimizer", "WORD", "muon", "muon (the power a), sgd or newton-schulz"},
     {"ns-iterations", "N", shown(Index{NewtonSchulzFilter{}.iterations}), "Newton-Schulz rounds"},
     {"eta", "X", shown(Control{}.eta), "Step size"},
     {"momentum", "X", "0", "Weight of the past in the averaged gradient"},
     {"nesterov", "", "", "Use Nesterov's momentum"},
     {"weight-decay", "X", "0", "Each step shrinks W by 1 - eta X"},
     {"batch", "N", shown(SimulationOptions{}.batch), "Samples in a step"},
     {"dataset-size", "N", "", "Reuse one data set of this size; by default batches are fresh"},
     {"replicas", "N", shown(SimulationOptions{}.replicas), "Independent runs"}}};

const OptionGroup machine_options{
    "Sampling",
    {{"engine", "WORD", "auto", "auto, direct or reduced (equal in law, at a cost free of d)"},
     {"device", "WORD", "cpu", "cpu or cuda"},
     {"precision", "WORD", "double", "double or float"},
     {"threads", "N", "0", "0 is all cores; it changes no result on the CPU"}}};

const OptionGroup output_options{
    "Files",
    {{"config", "FILE", "", "Options in TOML, or a run.json to repeat"},
     {"out", "DIR", "", "Folder for the results and run.json"},
     {"overwrite", "", "", "Replace an earlier result in that folder"}}};

const OptionGroup flow_options{
    "Flow",
    {times,
     {"tolerance", "X", shown(FlowOptions{}.tolerance), "Relative error of one step"},
     {"precision", "WORD", "double", "double or extended"},
     save_states}};

const OptionGroup simulate_options{
    "Simulation",
    {{"steps", "LIST", "", "Steps to report, as 0,10,100 or first:last:count[:log] (required)"},
     save_states}};

const OptionGroup spectrum_options{
    "Spectrum",
    {matrix,
     {"method", "WORD", "diagonalize",
      "For the weights: diagonalize, or solve the reduced outlier equation"},
     samples,
     {"law", "WORD", "annealed",
      "annealed, quenched on the first probe, or for the gradient gaussian"},
     {"probes", "N", "0", "Sampled matrices to set beside the theory"},
     {"density-points", "N", shown(SpectrumOptions{}.density_points),
      "Points of the density; 0 for none"},
     {"nodes", "N", shown(HessianOptions{}.nodes),
      "Quadrature points of the Hessian's annealed law"},
     {"outermost", "N", "",
      "Only so many Hessian roots on each side; 0 is all, as by default if P(P + k) <= 200"},
     format,
     title,
     save_states}};

const OptionGroup exits_options{
    "Exit times",
    {times,
     {"matrix", "LIST", "weight", "Any of weight, gradient and hessian, or all"},
     samples,
     probe,
     path,
     exit_rule,
     no_simulation,
     flow_tolerance,
     format,
     title,
     {"log-time", "", "", "Draw time on a logarithmic axis"}}};

const OptionGroup campaign_options{
    "Campaign",
    {{"config", "FILE", "", "The same as FILE: a grid in TOML, or a run.json to repeat"},
     {"out", "DIR", "", "Folder for the work and the results (required)"},
     {"overwrite", "", "", "Accept changed options; replicas that still apply are reused"},
     {"shard", "I/N", "1/1", "Do one of N shares of the work, for merge to put together"},
     {"checkpoint-seconds", "X", shown(CampaignOptions{}.checkpoint_seconds),
      "Time between checkpoints of a replica"},
     {"times", "LIST", "", "Measure exit times up to the last, and curves at each"},
     {"steps", "LIST", "", "Measure curves alone, at these steps"},
     matrix,
     samples,
     probe,
     {"path", "WORD", "paired", "Only paired: theory on the flow, and samples on training"},
     exit_rule,
     no_simulation,
     flow_tolerance}};

const OptionGroup merge_options{
    "Files",
    {{"out", "DIR", "", "Folder for the tables; with one folder, that one by default"},
     {"overwrite", "", "", "Replace an earlier result in that folder"}}};

bool is_option_of_any_command(const std::string& name) {
  return std::ranges::any_of(std::array{&model_options, &filter_options, &training_options,
                                        &machine_options, &output_options, &flow_options,
                                        &simulate_options, &spectrum_options, &exits_options,
                                        &campaign_options},
                             [&](const OptionGroup* group) {
                               return std::ranges::count(group->options, name, &Option::name) > 0;
                             });
}

} // namespace bbpflow::cli
