#include "report/cells.hpp"
#include "report/json.hpp"

namespace bbpflow {
namespace {

using detail::Json;

std::vector<double> to_list(const Vector& vector) {
  return {vector.begin(), vector.end()};
}

std::string kind_name(BranchKind kind) {
  return std::array{"residual", "parallel", "spike"}.at(static_cast<std::size_t>(kind));
}

Json outliers_of(const Spectrum& spectrum) {
  Json list = Json::array();
  for (const Outlier& outlier : spectrum.outliers) {
    Json entry{{"value", outlier.value},
               {"residue", outlier.residue},
               {"mode", outlier.mode ? Json(*outlier.mode + 1) : Json()},
               {"teacher_mass", to_list(outlier.teacher_mass)}};
    if (spectrum.matrix == MatrixKind::gradient) {
      entry["right_mass"] = to_list(outlier.right_mass);
    }
    if (outlier.kind) {
      entry.update({{"kind", kind_name(*outlier.kind)},
                    {"residual_mass", to_list(outlier.residual_mass)},
                    {"parallel_mass", outlier.parallel_mass}});
    }
    list.push_back(std::move(entry));
  }
  return list;
}

Json density_of(const Spectrum& spectrum) {
  const auto column = [&](double DensityPoint::* field) {
    Json list = Json::array();
    for (const DensityPoint& point : spectrum.density) {
      list.push_back(point.*field);
    }
    return list;
  };
  Json density{{"value", column(&DensityPoint::value)},
               {"density", column(&DensityPoint::density)},
               {"cumulative", column(&DensityPoint::cumulative)}};
  if (spectrum.matrix == MatrixKind::gradient) {
    density["slope"] = column(&DensityPoint::slope);
  }
  return density;
}

} // namespace

std::string spectrum_json(const SpectrumComparison& comparison) {
  const Spectrum& spectrum = comparison.theory;
  constexpr std::array conditions{"ok", "no bulk", "zero", "outermost only"};
  Json json = detail::json_head("bbpflow-spectrum");
  json.update({{"matrix", matrix_name(spectrum.matrix)},
               {"status", conditions.at(static_cast<std::size_t>(spectrum.condition))},
               {"edges", spectrum.edges},
               {"threshold", spectrum.threshold},
               {"outliers", outliers_of(spectrum)},
               {"margins", to_list(spectrum.margins)}});
  if (spectrum.matrix == MatrixKind::weight) {
    json["bulk"] = to_list(spectrum.bulk);
    return json.dump(2) + '\n';
  }
  if (spectrum.lower_threshold) {
    json.update({{"lower_threshold", *spectrum.lower_threshold},
                 {"left_margins", to_list(spectrum.left_margins)},
                 {"right_margins", to_list(spectrum.right_margins)}});
  }
  json.update({{"samples", comparison.samples},
               {"law", law_name(comparison.law)},
               {"caveat", detail::or_null(spectrum.caveat)},
               {"mass_at_zero", spectrum.mass_at_zero},
               {"density", density_of(spectrum)},
               {"density_distance", detail::or_null(comparison.density_distance)},
               {"probes", Json::array()}});
  for (const Spectrum& sample : comparison.sampled) {
    json["probes"].push_back(
        {{"outliers", outliers_of(sample)}, {"margins", to_list(sample.margins)}});
  }
  return json.dump(2) + '\n';
}

Table density_table(const Spectrum& spectrum) {
  Table table({"value", "density", "cumulative", "slope", "band"});
  for (const DensityPoint& point : spectrum.density) {
    const Index edges_below =
        std::ranges::lower_bound(spectrum.edges, point.value) - spectrum.edges.begin();
    table.add(point.value, point.density, point.cumulative,
              spectrum.matrix == MatrixKind::gradient ? std::optional(point.slope) : std::nullopt,
              (edges_below + 1) / 2);
  }
  return table;
}

Table histogram_table(const SpectrumComparison& comparison) {
  Table table({"low", "high", "density"});
  const std::vector<double>& edges = comparison.theory.edges;
  const auto& [values, weights] = comparison.sampled_density;
  if (edges.empty() || edges.front() == edges.back() || values.size() == 0) {
    return table;
  }
  const Index bins = std::clamp<Index>(std::llround(std::sqrt(values.size())), 8, 50);
  const double width = (edges.back() - edges.front()) / static_cast<double>(bins);
  for (Index bin = -1; bin <= bins; ++bin) {
    const double low = edges.front() + (static_cast<double>(bin) * width);
    const double mass =
        (values.array() >= low && values.array() < low + width).select(weights, 0).sum();
    table.add(low, low + width, mass / width);
  }
  return table;
}

detail::Names detail::with_outlier_columns(Names names) {
  names.insert(names.end(), {"value", "residue", "mode", "kind"});
  return names;
}

void detail::add_outlier_cells(const Outlier& outlier, Table& table) {
  table.add(outlier.value, outlier.residue, outlier.mode ? std::to_string(*outlier.mode + 1) : "",
            outlier.kind ? kind_name(*outlier.kind) : "");
}

Table outlier_table(const SpectrumComparison& comparison) {
  Table table(detail::with_outlier_columns({"source", "probe"}));
  for (const Outlier& outlier : comparison.theory.outliers) {
    detail::add_outlier_cells(outlier, table.add(std::string("theory"), std::string()));
  }
  for (Index probe = 1; const Spectrum& sample : comparison.sampled) {
    for (const Outlier& outlier : sample.outliers) {
      detail::add_outlier_cells(outlier, table.add(std::string("sim"), probe));
    }
    ++probe;
  }
  return table;
}

} // namespace bbpflow
