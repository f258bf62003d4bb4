#include "core/module.hpp"
#include "core/require.hpp"
#include "core/resources.hpp"
#include "longtail/training_run.hpp"
#include "model/polynomial_filter.hpp"

namespace bbpflow {
namespace {

using detail::require;
using detail::require_between;

void validate(const LongTailOptions& options, const detail::LongTailedSet& set) {
  require(!options.methods.empty() && options.methods.size() <= 10'000, "optimizer",
          "a comparison has from 1 to 10,000 methods");
  for (const Method& method : options.methods) {
    detail::require_stable<float>({method.ns_iterations});
    validate(PromoSchedule{method.promo, 1});
    require(std::ranges::count(options.methods, method) == 1, "methods", "list one of {} twice",
            optimizer_name(method.optimizer));
  }
  require_between("epochs", options.epochs, 1, 1'000'000);
  require_between("crt_epochs", options.crt_epochs, 0, 1'000'000);
  require_between("batch", options.batch, 1, 4'000'000'000);
  require(set.size() / options.batch < 4'000'000'000 / (options.epochs + options.crt_epochs) - 1,
          "epochs", "make more than 4e9 steps");
  require_between("eta", options.eta, 1e-12, 1e12);
  require_between("sgd_eta", options.sgd_eta.value_or(1), 1e-12, 1e12);
  require_between("adam_eta", options.adam_eta, 1e-12, 1e12);
  require(options.momentum >= 0 && options.momentum < 1, "momentum",
          "must lie in [0, 1), but is {}", options.momentum);
  require_between("weight_decay", options.weight_decay, 0, 1e12);
  require_between("sam_radius", options.sam_radius, 0, 1e12);
  static_cast<void>(class_balanced_weights(set.counts(), options.cb_beta));
  static_cast<void>(logit_shifts(set.counts(), options.la_tau));
  require_between("hessians", options.hessians, 0, most_classes);
  require_between("probes", options.probes, 1, 1'000'000);
  require_between("replicas", options.replicas, 1, 10'000);
  require_between("threads_per_run", options.threads_per_run, 1, 1024);
  detail::require_non_negative("checkpoint_seconds", options.checkpoint_seconds);
}

/// A generous count of what autograd, the optimiser and Lanczos' method hold for one run.
double bytes_per_run(const LongTailComparison& outline, const LongTailOptions& options,
                     const detail::LongTailedSet& set) {
  double weights = 0;
  auto activations = static_cast<double>(set.data().shape.size());
  for (const Layer& layer : outline.layers) {
    weights += static_cast<double>(layer.inputs) * static_cast<double>(layer.outputs);
    activations += static_cast<double>(layer.outputs * layer.positions);
  }
  const Index measured = std::min(options.hessians, set.data().classes);
  const Index training = 4 * std::max<Index>(outline.batch, 128);
  const Index curvature =
      measured > 0 ? 12 * std::min<Index>(512, set.counts().end()[-measured]) : 0;
  return (4 * activations * static_cast<double>(std::max(training, curvature))) +
         (weights * static_cast<double>(measured > 0 ? 8 * (100 + measured) : 40));
}

std::vector<Index> trace_epochs(const LongTailOptions& options) {
  std::vector<Index> epochs;
  for (const Index tenths : {4, 6, 9, 10}) {
    const Index epoch = ((tenths * options.epochs) + 9) / 10;
    if (options.hessians > 0 && (epochs.empty() || epochs.back() < epoch)) {
      epochs.push_back(epoch);
    }
  }
  return epochs;
}

Status first_failure(const LongTailComparison& comparison) {
  for (const MethodRuns& method : comparison.methods) {
    for (const NetworkRun& run : method.runs) {
      if (!run.status.ok()) {
        return run.status;
      }
    }
  }
  return {};
}

} // namespace

const char* optimizer_name(NetworkOptimizer optimizer) {
  return std::array{"sgd", "sam", "adam", "muon", "promo"}.at(static_cast<std::size_t>(optimizer));
}

const char* loss_name(Loss loss) {
  return std::array{"ce", "cb", "la"}.at(static_cast<std::size_t>(loss));
}

double LongTailOptions::eta_of(const Method& method) const {
  return method.optimizer == NetworkOptimizer::adam ? adam_eta
         : method.orthogonalizes()                  ? eta
                                                    : sgd_eta.value_or(eta);
}

LongTailOptions paper_preset() {
  return {.architecture = ResNet{32}, .augment = true, .epochs = 200};
}

Result<LongTailComparison> compare_optimizers(const ImageData& data,
                                              const LongTailOptions& options) {
  const detail::LongTailedSet set(data, options);
  validate(options, set);
  LongTailComparison comparison{.labels = set.labels(),
                                .counts = set.counts(),
                                .layers = layers_of(options.architecture, data.shape, data.classes),
                                .batch = std::min(options.batch, set.size()),
                                .trace_epochs = trace_epochs(options)};
  for (const Method& method : options.methods) {
    comparison.methods.push_back({method, std::vector<NetworkRun>(options.replicas)});
  }
  const double bytes = bytes_per_run(comparison, options, set);
  detail::require_memory(bytes, "reduce the batch, the network or the Hessians");
  const Index methods = std::ssize(options.methods);
  const Index runs = methods * options.replicas;
  const int crews = std::max(1, detail::thread_count(options.threads) / options.threads_per_run);
  const detail::Threads crew{options.device == Device::cuda
                                 ? 1
                                 : detail::plan_threads(crews, runs, bytes).concurrent_replicas};

  auto* make_learner = reinterpret_cast<detail::MakeLearner*>(
      detail::module_function("torch", "bbpflow_make_learner", "longtail"));
  const detail::RunStore store(set, options);
  detail::SharedProgress progress(options.progress, static_cast<double>(runs * options.epochs));
  const detail::Study study{options, set, comparison, store, make_learner, progress};
  // The methods take turns, so that a machine's changing load slows them alike.
  detail::for_each_job(runs, crew, [&](Index job) {
    MethodRuns& method = comparison.methods[job % methods];
    method.runs[job / methods] = train_and_measure(study, method.method, job / methods);
  });
  Status status = first_failure(comparison);
  return {std::move(comparison), std::move(status)};
}

} // namespace bbpflow
