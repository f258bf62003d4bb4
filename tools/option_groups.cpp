#include "option_groups.hpp"

#include "bbpflow/control/schedules.hpp"
#include "bbpflow/experiments/campaign.hpp"
#include "bbpflow/experiments/check.hpp"
#include "bbpflow/longtail/comparison.hpp"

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
const Option steps{"steps", "LIST", "",
                   "Steps to report, as 0,10,100 or first:last:count[:log] (required)"};
const Option eta{"eta", "X", shown(Control{}.eta), "Step size"};
const Option batch{"batch", "N", shown(SimulationOptions{}.batch), "Samples in a step"};
const Option extended_precision{"precision", "WORD", "double", "double or extended"};
const Option eps{"eps", "X", "",
                 "Softens the power near zero; set by rule with a flow, otherwise 0"};
const Option replicas{"replicas", "N", shown(SimulationOptions{}.replicas), "Independent runs"};
const LongTailOptions networks;
const Option sam_radius{"sam-radius", "X", shown(networks.sam_radius),
                        "How far uphill SAM takes its gradient"};
const Option denoiser{
    "denoiser", "WORD", "meanfield",
    "A rule reads the gradient's spectrum from the meanfield, or from its outliers"};
const Option bandwidth{"bandwidth", "X", shown(DenoiserOptions{}.bandwidth),
                       "Smoothing of that spectrum, in its logarithm"};
const Option json{"json", "", "", "Print the JSON summary in place of the table"};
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
     {"separated", "", "", "Start from the diagonal state that stands for the random start"},
     {"chi0", "X", "", "Start near the teacher instead, with P = k and chi_i = X mu_i"},
     {"seed", "N", "1", "Seed of the start and of all noise"},
     {"init", "FILE", "", "Your own d x P weights, as .npy or text"},
     {"teacher", "FILE", "", "Your own d x k teacher; by default the first k coordinates"},
     {"state", "FILE", "", "A state from --save-states, in place of all the above but --seed"}}};

const OptionGroup filter_options{
    "Filter",
    {{"exponent", "X", shown(Control{}.exponent), "Singular-value power: 0 is Muon, 1 is descent",
      "-a"},
     eps,
     {"schedule", "FILE", "", "CSV with the column t, and a, eta or both; linear between rows"}}};

const OptionGroup training_options{
    "Training",
    {{"optimizer", "WORD", "muon", "muon (the power a), sgd, newton-schulz, promo or sam"},
     {"ns-iterations", "N", shown(Index{NewtonSchulzFilter{}.iterations}), "Newton-Schulz rounds"},
     {"promo-schedule", "WORD", "sine",
      "How often ProMO orthogonalises: sine, linear, phased, exponential, alternating or a "
      "probability"},
     {"promo-steps", "N", "", "The steps that this schedule spans; by default the whole run"},
     sam_radius,
     eta,
     {"momentum", "X", "0", "Weight of the past in the averaged gradient"},
     {"nesterov", "", "", "Use Nesterov's momentum"},
     {"weight-decay", "X", "0", "Each step shrinks W by 1 - eta X"},
     batch,
     {"dataset-size", "N", "", "Reuse one data set of this size; by default batches are fresh"},
     replicas}};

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
     extended_precision,
     save_states}};

const OptionGroup simulate_options{
    "Simulation",
    {steps,
     {"feedback", "WORD", "",
      "Choose each step's update from its state: adiabatic, local, amp, blockwise or full"},
     denoiser,
     bandwidth,
     save_states}};

const OptionGroup mean_field_options{"Mean field", {steps, eta, batch, json, save_states}};

const OptionGroup volterra_options{
    "Volterra",
    {steps,
     {"times", "LIST", "", "Report at these flow times instead"},
     {"taus", "LIST", "", "Report at these values of the clock tau instead"},
     eta,
     batch,
     {"coefficients", "", "", "Print delta and nu in place of the curve"},
     {"mode-table", "FILE", "", "Your own columns delta, nu, w and chi0, in place of the model"},
     {"best", "WORD", "", "Solve at the best constant a, eta or both, for the last of --steps"},
     {"target-risk", "X", "", "Makes --best seek the fewest steps to this risk instead"},
     {"mode-scales", "", "", "Add a column chi_i for each mode"},
     {"kernel", "", "", "Add the columns forcing and kernel"},
     json,
     {"tolerance", "X", shown(VolterraOptions{}.tolerance), "Relative error of one step"},
     extended_precision,
     save_states}};

const OptionGroup control_options{
    "Control",
    {{"steps", "N", "", "The horizon; of a list, the last (required)"},
     eta,
     batch,
     eps,
     {"theory", "WORD", "auto",
      "volterra or meanfield; auto is the first from --chi0, where it holds"},
     {"rule", "WORD", "optimal",
      "optimal, hard, boltzmann, local, amp, adiabatic or fixed (the best constant)"},
     {"local-weight", "X", shown(Energy{}.local_weight),
      "Of the local cost J against the price, in hard and boltzmann"},
     {"beta", "X", shown(Energy{}.beta), "Boltzmann's inverse temperature"},
     denoiser,
     bandwidth,
     {"knots", "N", shown(SweepOptions{}.knots),
      "Rows of the schedule, at which rules and J are evaluated"},
     {"most-sweeps", "N", shown(SweepOptions{}.most_sweeps),
      "Forward-backward rounds before giving up"},
     {"confirm", "", "", "Also train with the schedule, and with the best constant"},
     replicas,
     json}};

const OptionGroup cost_options{
    "Cost",
    {{"log-risk-weight", "X", shown(Cost{}.log_risk), "Of the last risk's logarithm"},
     {"risk-weight", "X", shown(Cost{}.risk), "Of the last risk"},
     {"margins", "LIST", "",
      "Penalise last margins below zero: any of weight, gradient, hessian and capture"},
     {"margin-weight", "X", shown(CostTerm{}.weight), "Of each one's mean over the modes"},
     {"softness", "X", shown(Cost{}.softness), "Width of that penalty's corner"},
     {"contacts", "LIST", "", "Penalise the times at which those turn positive, over the horizon"},
     {"contact-weight", "X", shown(CostTerm{}.weight), "Of each one's mean over the modes"},
     samples}};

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

const OptionGroup check_options{
    "Check",
    {{"steps", "LIST", "", "Steps to compare at; a single one stands for ten up to it (required)"},
     {"links", "LIST", "all",
      "Any of flow, meanfield, volterra, weight, gradient, hessian and exits"},
     samples,
     {"probes", "N", shown(CheckOptions{}.probes), "Sampled gradients, and as many Hessians"},
     {"theory-eta-factor", "X", "1",
      "Tell the theory a step size X times the true one, to see the check fail"},
     json,
     format,
     title}};

const OptionGroup longtail_options{
    "Comparison",
    {{"optimizer", "LIST", "sgd,sam,muon,promo", "Any of sgd, sam, adam, muon and promo, or all"},
     {"loss", "LIST", "ce", "Any of ce, cb (class-balanced) and la (logit-adjusted), or all"},
     {"ns-iterations", "LIST", shown(Index{Method{}.ns_iterations}), "Newton-Schulz rounds"},
     {"promo-schedule", "LIST", "sine",
      "Any of sine, linear, phased, exponential, alternating and probabilities, or all"},
     {"preset", "WORD", "", "paper: makes the defaults resnet32, 200 epochs and --augment"},
     {"replicas", "N", shown(networks.replicas), "Seeds for each method"},
     {"seed", "N", "1", "Seed of the starts, the batches and the tosses"},
     {"hessians", "N", shown(networks.hessians),
      "Measure the curvature of so many of the rarest classes, all or 0; without --out, 1"},
     {"probes", "N", shown(networks.probes), "Random vectors in each trace"},
     {"device", "WORD", "cpu", "cpu, or cuda if LibTorch has it"},
     {"threads", "N", "0", "0 is all cores; it changes no result on the CPU"},
     {"threads-per-run", "N", "1", "More speed up a few long runs, and change their rounding"},
     {"checkpoint-seconds", "X", shown(networks.checkpoint_seconds),
      "Time between checkpoints in --out; the same command resumes"},
     format,
     title}};

const OptionGroup image_options{
    "Data",
    {{"data", "DIR", "/usr/share/datasets/fashion-mnist", "IDX files, or CIFAR's binary version"},
     {"imbalance", "X", shown(networks.imbalance), "The largest class over the smallest"},
     {"largest-class", "N", "", "Its images; by default 5000, or as many as every class has"},
     {"class-order", "N", "", "Seeds which classes are rare; by default the last labels are"},
     {"augment", "", "", "Crop and flip at random"}}};

const OptionGroup network_training_options{
    "Training",
    {{"model", "WORD", "mlp", "mlp, or resnet8, 14, 20, 26 or 32"},
     {"hidden", "LIST", "128,128", "Widths of the MLP's hidden layers"},
     {"epochs", "N", shown(networks.epochs), "Passes over the training images"},
     {"batch", "N", shown(networks.batch), "Images in a step"},
     {"eta", "X", shown(networks.eta), "The first learning rate"},
     {"sgd-eta", "X", "", "Another for SGD and SAM; momentum is averaged, so 1 is PyTorch's 0.1"},
     {"adam-eta", "X", shown(networks.adam_eta), "The same for Adam"},
     {"rates", "WORD", "steps", "steps (0.1 of it from 80 %, 0.001 from 90 %), cosine or constant"},
     {"momentum", "X", shown(networks.momentum), "Weight of the past in the averaged gradient"},
     {"nesterov", "", "true", "Use Nesterov's momentum; --nesterov=false turns it off"},
     {"weight-decay", "X", shown(networks.weight_decay), "X times the weights joins the gradient"},
     {"plain-classifier", "", "", "Do not orthogonalise the last layer's steps"},
     sam_radius,
     {"cb-beta", "X", shown(networks.cb_beta), "Class weights are (1 - X)/(1 - X^n)"},
     {"la-tau", "X", shown(networks.la_tau), "Training adds X log(prior) to the logits"},
     {"crt-epochs", "N", "0",
      "Then re-train the classifier on balanced batches, for further rows"}}};

const OptionGroup figure_options{
    "Figure",
    {{"out", "DIR", "gallery", "Each figure gets a folder in this one"},
     {"overwrite", "", "", "Replace an earlier figure and its runs"},
     {"format", "LIST", "png", "Of png, pdf and svg"},
     {"seed", "N", "", "Overrules that of every run"},
     {"threads", "N", "", "The same; by default all cores"}}};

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
                                        &campaign_options, &volterra_options, &check_options,
                                        &control_options, &cost_options, &longtail_options,
                                        &image_options, &network_training_options},
                             [&](const OptionGroup* group) {
                               return std::ranges::count(group->options, name, &Option::name) > 0;
                             });
}

} // namespace bbpflow::cli
