#include "bbpflow/report/longtail.hpp"
#include "commands.hpp"
#include "number_lists.hpp"
#include "run.hpp"
#include "summaries.hpp"

#include <malloc.h>

namespace bbpflow::cli {
namespace {

void forbid_unused(Arguments& arguments, const std::vector<NetworkOptimizer>& optimizers,
                   const std::vector<Loss>& losses) {
  const auto needs = [&](const std::vector<std::string>& options, const std::string& other,
                         bool met) {
    arguments.forbid_typed(met ? std::vector<std::string>() : options, other);
  };
  const auto has = [](const auto& list, auto one) { return std::ranges::count(list, one) > 0; };
  using enum NetworkOptimizer;
  needs({"promo-schedule"}, "optimizer", has(optimizers, promo));
  needs({"ns-iterations", "plain-classifier"}, "optimizer",
        has(optimizers, promo) || has(optimizers, muon));
  needs({"sam-radius"}, "optimizer", has(optimizers, sam));
  const bool retrains = arguments.integer("crt-epochs") > 0;
  needs({"sgd-eta"}, "optimizer", has(optimizers, sgd) || has(optimizers, sam) || retrains);
  needs({"adam-eta"}, "optimizer", has(optimizers, adam));
  needs({"eta", "momentum", "nesterov"}, "optimizer", optimizers != std::vector{adam} || retrains);
  needs({"cb-beta"}, "loss", has(losses, Loss::class_balanced));
  needs({"la-tau"}, "loss", has(losses, Loss::logit_adjusted));
}

/// Every combination, but an optimiser varies only in what it has.
std::vector<Method> read_methods(Arguments& arguments) {
  const auto optimizers = arguments.choices("optimizer", all_network_optimizers, optimizer_name);
  const auto losses = arguments.choices("loss", all_losses, loss_name);
  forbid_unused(arguments, optimizers, losses);
  const auto rounds = parse_integer_list("ns-iterations", arguments.text("ns-iterations"));
  std::vector<PromoShape> shapes;
  for (const std::string& word : split(arguments.text("promo-schedule"), ',')) {
    if (word == "all") {
      shapes.insert(shapes.end(), all_ramps.begin(), all_ramps.end());
    } else {
      shapes.push_back(parse_promo_shape(word));
    }
  }
  std::vector<Method> methods;
  for (const Loss loss : losses) {
    for (const NetworkOptimizer optimizer : optimizers) {
      if (!Method{optimizer}.orthogonalizes()) {
        methods.push_back({optimizer, loss});
        continue;
      }
      for (const PromoShape& shape :
           optimizer == NetworkOptimizer::promo ? shapes : std::vector{Method{}.promo}) {
        for (const std::int64_t count : rounds) {
          methods.push_back({optimizer, loss, to_small_integer("ns-iterations", count), shape});
        }
      }
    }
  }
  return methods;
}

Architecture read_architecture(Arguments& arguments) {
  const std::string name = arguments.text("model");
  if (name == "mlp") {
    Mlp network{{}};
    for (const double width : parse_list("hidden", arguments.text("hidden"))) {
      network.hidden.push_back(to_integer("hidden", width));
    }
    return network;
  }
  arguments.forbid_typed({"hidden"}, "model");
  const std::string family = "resnet";
  if (!name.starts_with(family) || name == family) {
    throw InvalidInput("model",
                       fmt::format("must be mlp, or resnet8 to resnet32, but is '{}'", name));
  }
  return ResNet{to_integer("model", parse_number("model", name.substr(family.size())))};
}

LongTailOptions read_longtail_options(Arguments& arguments) {
  if (!arguments.given("out")) {
    arguments.set_default("hessians", "1"); // the summary shows no more
  }
  if (arguments.given("preset")) {
    const auto preset = arguments.choice<LongTailOptions>("preset", {{"paper", paper_preset()}});
    arguments.set_default("model",
                          fmt::format("resnet{}", std::get<ResNet>(preset.architecture).depth));
    arguments.set_default("epochs", std::to_string(preset.epochs));
    arguments.set_default("augment", fmt::to_string(preset.augment));
  }
  return {
      .methods = read_methods(arguments),
      .architecture = read_architecture(arguments),
      .imbalance = arguments.number("imbalance"),
      .largest_class = arguments.given("largest-class")
                           ? std::optional(arguments.integer("largest-class"))
                           : std::nullopt,
      .class_order = arguments.given("class-order") ? std::optional(arguments.seed("class-order"))
                                                    : std::nullopt,
      .augment = arguments.flag("augment"),
      .epochs = arguments.integer("epochs"),
      .batch = arguments.integer("batch"),
      .eta = arguments.number("eta"),
      .sgd_eta =
          arguments.given("sgd-eta") ? std::optional(arguments.number("sgd-eta")) : std::nullopt,
      .adam_eta = arguments.number("adam-eta"),
      .rates = arguments.choice<RateSchedule>("rates", {{"steps", RateSchedule::steps},
                                                        {"cosine", RateSchedule::cosine},
                                                        {"constant", RateSchedule::constant}}),
      .momentum = arguments.number("momentum"),
      .nesterov = arguments.flag("nesterov"),
      .weight_decay = arguments.number("weight-decay"),
      .plain_classifier = arguments.flag("plain-classifier"),
      .sam_radius = arguments.number("sam-radius"),
      .cb_beta = arguments.number("cb-beta"),
      .la_tau = arguments.number("la-tau"),
      .crt_epochs = arguments.integer("crt-epochs"),
      .hessians =
          arguments.text("hessians") == "all" ? most_classes : arguments.integer("hessians"),
      .probes = arguments.integer("probes"),
      .replicas = arguments.integer("replicas"),
      .seed = arguments.seed("seed"),
      .device = arguments.choice<Device>("device", {{"cpu", Device::cpu}, {"cuda", Device::cuda}}),
      .threads = arguments.small_integer("threads"),
      .threads_per_run = arguments.small_integer("threads-per-run"),
      .checkpoint_seconds = arguments.number("checkpoint-seconds")};
}

/// Each step frees its activations. Handing them back to the system would cost a ResNet a quarter
/// of its time.
void keep_freed_memory() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

} // namespace

int run_longtail(Arguments& arguments) {
  LongTailOptions options = read_longtail_options(arguments);
  const FigureOptions figure = read_figure_options(arguments);
  const ImageData data = read_images(arguments.path("data"));
  keep_freed_memory();

  Run run("longtail", arguments, nullptr, longtail_report_files());
  if (run.has_folder()) {
    options.checkpoints = run.destination() / "checkpoints";
  }
  options.progress = run.progress();
  const Result<LongTailComparison> result = compare_optimizers(data, options);
  const LongTailComparison& comparison = result.partial();
  run.computed();
  arguments.record_automatic("largest-class", comparison.counts.front());
  print_summary(comparison);
  if (run.has_folder()) {
    write_longtail_report(comparison, run.staging(), figure);
  }
  const int status = run.finish(accuracy_table(comparison).csv(), result.status());
  if (std::ranges::any_of(comparison.methods, [](const MethodRuns& method) {
        return method.accuracy(0).has_value();
      })) {
    run.draw("longtail", figure);
  }
  return status;
}

} // namespace bbpflow::cli
