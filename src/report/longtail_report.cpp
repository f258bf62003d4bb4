#include "bbpflow/core/files.hpp"
#include "bbpflow/report/longtail.hpp"
#include "figure_scripts.hpp"
#include "report/gnuplot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <numeric>

namespace bbpflow {
namespace {

using Header = std::vector<std::string>;
using Stage = Vector NetworkRun::*;

/// Those that name a method.
Header after_method(const Header& rest) {
  Header header{"method", "optimizer", "loss", "promo_schedule", "ns_iterations"};
  header.insert(header.end(), rest.begin(), rest.end());
  return header;
}

/// Each of `names` with its standard error.
Header with_errors(Header header, const Header& names) {
  for (const std::string& name : names) {
    header.insert(header.end(), {name, name + "_se"});
  }
  return header;
}

void add_variant(const Method& method, Table& table) {
  table.add(method.optimizer == NetworkOptimizer::promo ? promo_shape_name(method.promo) : "",
            method.orthogonalizes() ? std::to_string(method.ns_iterations) : "");
}

void add_names(const Method& method, Table& table) {
  table.add(std::string(optimizer_name(method.optimizer)), std::string(loss_name(method.loss)));
}

Index number_of(const LongTailComparison& comparison, const MethodRuns& method) {
  return &method - comparison.methods.data() + 1;
}

Table& add_method(const LongTailComparison& comparison, const MethodRuns& method, Table& table) {
  add_names(method.method, table.add(number_of(comparison, method)));
  add_variant(method.method, table);
  return table;
}

std::optional<double> mean_of(const std::optional<Estimate>& estimate) {
  return estimate ? std::optional(estimate->value) : std::nullopt;
}

std::optional<double> error_of_mean(const std::optional<Estimate>& estimate) {
  return estimate ? estimate->standard_error : std::nullopt;
}

void add_estimate(const std::optional<Estimate>& estimate, Table& table) {
  table.add(mean_of(estimate), error_of_mean(estimate));
}

double mean_seconds(const NetworkRun& run) {
  return std::reduce(run.seconds.begin(), run.seconds.end()) /
         static_cast<double>(run.seconds.size());
}

std::vector<Stage> stages_of(const LongTailComparison& comparison) {
  std::vector<Stage> stages{&NetworkRun::accuracies};
  if (std::ranges::any_of(comparison.methods, [](const MethodRuns& method) {
        return method.runs.front().retrained_accuracies.size() > 0;
      })) {
    stages.push_back(&NetworkRun::retrained_accuracies);
  }
  return stages;
}

std::string stage_name(Stage stage) {
  return stage == &NetworkRun::accuracies ? "trained" : "crt";
}

/// Against SGD with the same loss, seed by seed: the gain in accuracy, and the ratio of times.
void add_against_sgd(const LongTailComparison& comparison, const MethodRuns& method, Stage stage,
                     Table& table) {
  const auto sgd = std::ranges::find_if(comparison.methods, [&](const MethodRuns& other) {
    return other.method.optimizer == NetworkOptimizer::sgd &&
           other.method.loss == method.method.loss;
  });
  if (sgd == comparison.methods.end() || !sgd->ok() || !method.ok()) {
    table.add(std::string(), std::string(), std::string());
    return;
  }
  add_estimate(method.mean([&](const NetworkRun& run) {
    return (run.*stage).mean() - (sgd->runs[&run - method.runs.data()].*stage).mean();
  }),
               table);
  table.add(method.mean(mean_seconds)->value / sgd->mean(mean_seconds)->value);
}

Table run_table(const LongTailComparison& comparison) {
  Table table(after_method({"stage", "replica", "many", "medium", "few", "all", "status"}));
  for (const Stage stage : stages_of(comparison)) {
    for (const MethodRuns& method : comparison.methods) {
      Index replica = 0;
      for (const NetworkRun& run : method.runs) {
        add_method(comparison, method, table).add(stage_name(stage), ++replica);
        for (Index group = 0; group < std::ssize(class_groups); ++group) {
          table.add(run.status.ok() ? std::optional(group_means(run.*stage)[group]) : std::nullopt);
        }
        table.add(run.status.ok() ? "ok" : run.status.message);
      }
    }
  }
  return table;
}

Table class_table(const LongTailComparison& comparison) {
  Table table(after_method(with_errors({"stage", "label", "samples"}, {"accuracy"})));
  for (const Stage stage : stages_of(comparison)) {
    for (const MethodRuns& method : comparison.methods) {
      for (Index rank = 0; rank < std::ssize(comparison.labels); ++rank) {
        add_method(comparison, method, table)
            .add(stage_name(stage), comparison.labels[rank], comparison.counts[rank]);
        add_estimate(method.mean([&](const NetworkRun& run) { return (run.*stage)[rank]; }), table);
      }
    }
  }
  return table;
}

Table epoch_table(const LongTailComparison& comparison) {
  Table table(after_method(with_errors({"epoch"}, {"training_loss"})));
  for (const MethodRuns& method : comparison.methods) {
    for (Index epoch = 0; method.ok() && epoch < std::ssize(method.runs[0].losses); ++epoch) {
      add_method(comparison, method, table).add(epoch + 1);
      add_estimate(method.mean([&](const NetworkRun& run) { return run.losses[epoch]; }), table);
    }
  }
  return table;
}

Table trace_table(const LongTailComparison& comparison) {
  Table table(after_method({"epoch", "trace", "trace_se", "label"}));
  for (const MethodRuns& method : comparison.methods) {
    for (std::size_t i = 0; method.ok() && i < comparison.trace_epochs.size(); ++i) {
      add_method(comparison, method, table).add(comparison.trace_epochs[i]);
      add_estimate(method.mean([&](const NetworkRun& run) { return run.traces[i]; }), table);
      table.add(comparison.labels.back());
    }
  }
  return table;
}

Index measured_classes(const MethodRuns& method) {
  return method.ok() ? std::ssize(method.runs[0].curvatures) : 0;
}

/// The seeds' measures pooled, and smoothed by a Gaussian of a hundredth of their range.
void add_density(const LongTailComparison& comparison, const MethodRuns& method, Index rarity,
                 Table& table) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const NetworkRun& run : method.runs) {
    low = std::min(low, run.curvatures[rarity].density.values.minCoeff());
    high = std::max(high, run.curvatures[rarity].density.values.maxCoeff());
  }
  const double width = (high - low) / 100;
  for (int point = -14; point <= 214 && width > 0; ++point) {
    const double value = low + (point * width / 2);
    const auto density = method.mean([&](const NetworkRun& run) {
      const SpectralMeasure& measure = run.curvatures[rarity].density;
      const Vector bumps = (-((measure.values.array() - value) / width).square() / 2).exp();
      return bumps.dot(measure.weights) / (width * std::sqrt(2 * std::numbers::pi));
    });
    add_method(comparison, method, table)
        .add(comparison.labels.rbegin()[rarity], value, density->value);
  }
}

Table network_density_table(const LongTailComparison& comparison) {
  Table table(after_method({"label", "value", "density"}));
  for (const MethodRuns& method : comparison.methods) {
    for (Index rarity = 0; rarity < measured_classes(method); ++rarity) {
      add_density(comparison, method, rarity, table);
    }
  }
  return table;
}

Table overhead_table(const LongTailComparison& comparison) {
  Table table(
      {"layer", "outputs", "inputs", "positions", "of_forward_pass", "of_step", "on_shorter_side"});
  Index number = 0;
  for (const Layer& layer : comparison.layers) {
    const Overhead share = estimate_overhead(layer, comparison.batch, 1);
    table.add(++number, layer.outputs, layer.inputs, layer.positions, share.of_forward_pass,
              share.of_step, share.on_shorter_side);
  }
  return table;
}

/// The variables that the fixed part of the script reads.
std::string longtail_settings(const LongTailComparison& comparison, bool has_curvature) {
  std::string labels;
  for (const MethodRuns& method : comparison.methods) {
    labels +=
        fmt::format("{}'{}'", labels.empty() ? "" : ", ", method_label(comparison, method.method));
  }
  return fmt::format("modes = {0}\narray methods[{0}] = [{1}]\nrarest = {2}\nrows = {3}\n\n",
                     comparison.methods.size(), labels, comparison.labels.back(),
                     has_curvature ? 2 : 1);
}

} // namespace

std::string method_label(const LongTailComparison& comparison, const Method& method) {
  const auto varies = [&](const auto& differs) {
    return std::ranges::any_of(comparison.methods, differs, &MethodRuns::method);
  };
  const auto is_promo = [](const Method& one) { return one.optimizer == NetworkOptimizer::promo; };
  std::string label = optimizer_name(method.optimizer);
  if (is_promo(method) &&
      varies([&](const Method& other) { return is_promo(other) && other.promo != method.promo; })) {
    label += " " + promo_shape_name(method.promo);
  }
  if (method.orthogonalizes() && varies([&](const Method& other) {
        return other.orthogonalizes() && other.ns_iterations != method.ns_iterations;
      })) {
    label += fmt::format(" N={}", method.ns_iterations);
  }
  if (varies([&](const Method& other) { return other.loss != method.loss; })) {
    label += fmt::format(" {}", loss_name(method.loss));
  }
  return label;
}

Table accuracy_table(const LongTailComparison& comparison) {
  Table table({"optimizer",      "loss",          "many",
               "medium",         "few",           "all",
               "many_se",        "medium_se",     "few_se",
               "all_se",         "gain",          "gain_se",
               "time_ratio",     "epoch_seconds", "epoch_seconds_se",
               "promo_schedule", "ns_iterations", "stage",
               "replicas",       "method"});
  for (const Stage stage : stages_of(comparison)) {
    for (const MethodRuns& method : comparison.methods) {
      add_names(method.method, table);
      for (const auto part : {mean_of, error_of_mean}) {
        for (Index group = 0; group < std::ssize(class_groups); ++group) {
          table.add(part(
              method.mean([&](const NetworkRun& run) { return group_means(run.*stage)[group]; })));
        }
      }
      add_against_sgd(comparison, method, stage, table);
      add_estimate(method.mean(mean_seconds), table);
      add_variant(method.method, table);
      table.add(stage_name(stage), std::ssize(method.runs), number_of(comparison, method));
    }
  }
  return table;
}

Table curvature_table(const LongTailComparison& comparison) {
  Table table(after_method(
      with_errors({"label", "samples"}, {"largest", "smallest", "trace", "sgd_projection",
                                         "muon_projection", "sgd_cosine", "muon_cosine"})));
  const auto cells = [](const ClassCurvature& c) {
    return std::array{c.largest,     c.smallest,   c.trace,      c.sgd.length,
                      c.muon.length, c.sgd.cosine, c.muon.cosine};
  };
  for (const MethodRuns& method : comparison.methods) {
    for (Index rarity = 0; rarity < measured_classes(method); ++rarity) {
      add_method(comparison, method, table)
          .add(comparison.labels.rbegin()[rarity], comparison.counts.rbegin()[rarity]);
      for (std::size_t cell = 0; cell < cells({}).size(); ++cell) {
        add_estimate(
            method.mean([&](const NetworkRun& run) { return cells(run.curvatures[rarity])[cell]; }),
            table);
      }
    }
  }
  return table;
}

std::vector<std::string> longtail_report_files() {
  return detail::with_figure_files({"longtail.csv", "runs.csv", "classes.csv", "epochs.csv",
                                    "hessians.csv", "traces.csv", "density.csv", "overhead.csv"},
                                   "longtail");
}

void write_longtail_report(const LongTailComparison& comparison,
                           const std::filesystem::path& folder, const FigureOptions& options) {
  const bool has_curvature = std::ranges::any_of(comparison.methods, measured_classes);
  const std::string head = detail::script_head("longtail", options, 7.2, has_curvature ? 5.2 : 2.9);
  write_file(folder / "longtail.csv", accuracy_table(comparison).csv());
  write_file(folder / "runs.csv", run_table(comparison).csv());
  write_file(folder / "classes.csv", class_table(comparison).csv());
  write_file(folder / "epochs.csv", epoch_table(comparison).csv());
  write_file(folder / "hessians.csv", curvature_table(comparison).csv());
  write_file(folder / "traces.csv", trace_table(comparison).csv());
  write_file(folder / "density.csv", network_density_table(comparison).csv());
  write_file(folder / "overhead.csv", overhead_table(comparison).csv());
  write_file(folder / "longtail.gp",
             head + longtail_settings(comparison, has_curvature) + detail::longtail_figure_script);
}

} // namespace bbpflow
