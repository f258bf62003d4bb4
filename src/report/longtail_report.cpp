#include "bbpflow/core/files.hpp"
#include "bbpflow/report/longtail.hpp"
#include "figure_scripts.hpp"
#include "report/gnuplot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace bbpflow {
namespace {

using Header = std::vector<std::string>;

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

std::vector<Stage> stages_of(const LongTailComparison& comparison) {
  std::vector<Stage> stages{&NetworkRun::accuracies};
  if (comparison.methods.front().runs.front().retrained_accuracies.size() > 0) {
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
  const bool compared = sgd != comparison.methods.end();
  add_estimate(compared ? method.gain_over(*sgd, stage) : std::nullopt, table);
  const auto own = method.mean(&NetworkRun::seconds_an_epoch);
  const auto other = compared ? sgd->mean(&NetworkRun::seconds_an_epoch) : std::nullopt;
  table.add(own && other ? std::optional(own->value / other->value) : std::nullopt);
}

Table run_table(const LongTailComparison& comparison) {
  Table table(after_method({"stage", "replica", "many", "medium", "few", "all", "status"}));
  for (const Stage stage : stages_of(comparison)) {
    for (const MethodRuns& method : comparison.methods) {
      Index replica = 0;
      for (const NetworkRun& run : method.runs) {
        add_method(comparison, method, table).add(stage_name(stage), ++replica);
        for (const double accuracy : group_means(run.*stage)) {
          table.add(std::isnan(accuracy) ? std::nullopt : std::optional(accuracy));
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
    for (Index epoch = 0; epoch < std::ssize(method.runs[0].losses); ++epoch) {
      add_method(comparison, method, table).add(epoch + 1);
      add_estimate(method.mean([&](const NetworkRun& run) { return run.losses[epoch]; }), table);
    }
  }
  return table;
}

Table trace_table(const LongTailComparison& comparison) {
  Table table(after_method({"epoch", "trace", "trace_se", "label"}));
  for (const MethodRuns& method : comparison.methods) {
    for (std::size_t i = 0; i < comparison.trace_epochs.size(); ++i) {
      add_method(comparison, method, table).add(comparison.trace_epochs[i]);
      add_estimate(method.mean([&](const NetworkRun& run) { return run.traces[i]; }), table);
      table.add(comparison.labels.back());
    }
  }
  return table;
}

bool has_curvature(const MethodRuns& method) {
  return std::ranges::all_of(method.runs, [](const NetworkRun& run) {
    return !run.curvatures.empty() && !std::isnan(run.curvatures[0].largest);
  });
}

Index measured_classes(const MethodRuns& method) {
  return has_curvature(method) ? std::ssize(method.runs[0].curvatures) : 0;
}

/// The least and the greatest point in any method's measure for one class.
std::pair<double, double> density_range(const LongTailComparison& comparison, Index rarity) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const MethodRuns& method : comparison.methods) {
    for (std::size_t i = 0; has_curvature(method) && i < method.runs.size(); ++i) {
      low = std::min(low, method.runs[i].curvatures[rarity].density.values.minCoeff());
      high = std::max(high, method.runs[i].curvatures[rarity].density.values.maxCoeff());
    }
  }
  return {low, high};
}

/// The seeds' measures pooled. All methods are smoothed alike, by 1/200 of that range.
Table network_density_table(const LongTailComparison& comparison) {
  Table table(after_method({"label", "value", "density"}));
  for (const MethodRuns& method : comparison.methods) {
    for (Index rarity = 0; rarity < measured_classes(method); ++rarity) {
      const auto [low, high] = density_range(comparison, rarity);
      const double width = high > low ? (high - low) / 200 : 1;
      for (int point = -14; point <= 414; ++point) {
        const double value = low + (point * width / 2);
        const auto density = method.mean([&](const NetworkRun& run) {
          return run.curvatures[rarity].density.smoothed(value, width);
        });
        add_method(comparison, method, table)
            .add(comparison.labels.rbegin()[rarity], value, density->value);
      }
    }
  }
  return table;
}

Table overhead_table(const LongTailComparison& comparison) {
  std::set<int> rounds;
  for (const MethodRuns& method : comparison.methods) {
    if (method.method.orthogonalizes()) {
      rounds.insert(method.method.ns_iterations);
    }
  }
  Table table({"ns_iterations", "layer", "outputs", "inputs", "positions", "of_forward_pass",
               "of_step", "on_shorter_side"});
  for (const int count : rounds) {
    for (Index number = 0; const Layer& layer : comparison.layers) {
      const Overhead share = estimate_overhead(layer, comparison.batch, count);
      table.add(Index{count}, ++number, layer.outputs, layer.inputs, layer.positions,
                share.of_forward_pass, share.of_step, share.on_shorter_side);
    }
  }
  return table;
}

/// The variables that the fixed part of the script reads.
std::string longtail_settings(const LongTailComparison& comparison, int rows) {
  std::vector<std::string> labels;
  labels.reserve(comparison.methods.size());
  for (const MethodRuns& method : comparison.methods) {
    labels.push_back(method_label(comparison, method.method));
  }
  const auto colours = std::ranges::count_if(comparison.methods, [&](const MethodRuns& method) {
    return method.method.loss == comparison.methods.front().method.loss;
  });
  return fmt::format(
      "array methods[{}] = ['{}']\nmodes = {}\nrarest = {}\nretrained = {}\nrows = {}\n\n",
      labels.size(), fmt::join(labels, "', '"), colours, comparison.labels.back(),
      stages_of(comparison).size() - 1, rows);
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
          table.add(part(method.accuracy(group, stage)));
        }
      }
      add_against_sgd(comparison, method, stage, table);
      add_estimate(method.mean(&NetworkRun::seconds_an_epoch), table);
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
  const int rows = std::ranges::any_of(comparison.methods, has_curvature) ? 2 : 1;
  const std::string head = detail::script_head("longtail", options, 7.2, rows == 2 ? 5.2 : 2.9);
  write_file(folder / "longtail.csv", accuracy_table(comparison).csv());
  write_file(folder / "runs.csv", run_table(comparison).csv());
  write_file(folder / "classes.csv", class_table(comparison).csv());
  write_file(folder / "epochs.csv", epoch_table(comparison).csv());
  write_file(folder / "hessians.csv", curvature_table(comparison).csv());
  write_file(folder / "traces.csv", trace_table(comparison).csv());
  write_file(folder / "density.csv", network_density_table(comparison).csv());
  write_file(folder / "overhead.csv", overhead_table(comparison).csv());
  write_file(folder / "longtail.gp",
             head + longtail_settings(comparison, rows) + detail::longtail_figure_script);
}

} // namespace bbpflow
