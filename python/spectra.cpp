// Spectra, exit times and checks.
#include "bindings.hpp"

namespace bbpflow::python {
namespace {

using Folder = std::optional<std::filesystem::path>;

py::dict described(const Spectrum& spectrum, Index modes) {
  const auto& outliers = spectrum.outliers;
  const auto& density = spectrum.density;
  return py::dict(
      "edges"_a = column(spectrum.edges, std::identity()), "threshold"_a = spectrum.threshold,
      "margins"_a = spectrum.margins, "values"_a = column(outliers, &Outlier::value),
      "residues"_a = column(outliers, &Outlier::residue),
      "modes"_a = column(outliers, [](const Outlier& outlier) { return outlier.mode.value_or(-1); })
                      .cast<Index>()
                      .eval(),
      "teacher_mass"_a = rows(outliers, modes, &Outlier::teacher_mass),
      "eigenvalues"_a = spectrum.eigenvalues, "grid"_a = column(density, &DensityPoint::value),
      "density"_a = column(density, &DensityPoint::density), "caveat"_a = spectrum.caveat,
      "probes"_a = py::list());
}

py::dict spectrum(const FrameState& state, const std::string& matrix, Index samples, Index probes,
                  std::uint64_t seed) {
  const MatrixKind kind = named("matrix", matrix, all_matrices, matrix_name);
  if (kind == MatrixKind::weight && probes == 0 && samples == 0) {
    return described(released([&](const Progress&) { return predict_spectrum(kind, state); }),
                     state.modes());
  }
  const SpectrumOptions options{
      .matrix = kind, .probe = {.samples = samples, .seed = seed}, .probes = probes};
  const SpectrumComparison found =
      released([&](const Progress& progress) { return compare_spectra(state, options, progress); });
  warned(found.theory.caveat);
  py::dict result = described(found.theory, state.modes());
  for (const Spectrum& sample : found.sampled) {
    result["probes"].attr("append")(described(sample, state.modes()));
  }
  return result;
}

/// Claims the folder before the work, and draws in it afterwards.
class Report {
public:
  Report(Folder folder, const std::vector<std::string>& files, bool overwrite)
      : folder_(std::move(folder)) {
    if (folder_) {
      result_.emplace(*folder_, files, overwrite);
    }
  }

  template <class Write>
  void finish(const std::string& script, const Write& write) {
    if (folder_) {
      write(result_->staging());
      result_->commit();
      draw_figure(*folder_ / script);
    }
  }

private:
  Folder folder_;
  std::optional<ResultFolder> result_;
};

py::object side(const std::optional<ExitSide>& found) {
  if (!found) {
    return py::none();
  }
  const Index modes = std::ssize(found->exit_times);
  const auto branches = [&](const TimedSpectrum& timed) {
    return Vector::NullaryExpr(modes,
                               [&](Index mode) {
                                 const Outlier* branch = timed.spectrum.branch(mode);
                                 return branch != nullptr ? branch->value : NAN;
                               })
        .eval();
  };
  return py::dict("exit"_a = values(found->exit_times), "exit_se"_a = errors(found->exit_times),
                  "capture"_a = values(found->capture_times),
                  "replicas"_a = rows(found->replicas, modes, &PathExits::exit_times),
                  "t"_a = column(found->spectra, &TimedSpectrum::time),
                  "threshold"_a =
                      column(found->spectra,
                             [](const TimedSpectrum& timed) { return timed.spectrum.threshold; }),
                  "branches"_a = rows(found->spectra, modes, branches));
}

py::dict exits(const py::handle& start, const std::vector<double>& times,
               const SimulationOptions& training, const std::string& matrix, bool simulates,
               Index samples, const Folder& out, bool overwrite) {
  const Start from = to_start(start);
  const ExitOptions options{.simulation = training,
                            .simulate = simulates,
                            .matrix = named("matrix", matrix, all_matrices, matrix_name),
                            .samples = samples};
  Report report(out, exit_report_files(), overwrite);
  const ExitComparison found = released(
      [&](const Progress& progress) { return compare_exits(from, times, options, progress); });
  report.finish("exits.gp", [&](const auto& folder) { write_exit_report({found}, folder); });
  for (const std::string& remark : {found.caveat, found.why_no_theory, found.disagreement()}) {
    warned(remark);
  }
  std::vector<Estimate> ratios;
  ratios.reserve(found.ratios.size());
  for (const auto& ratio : found.ratios) {
    ratios.push_back(ratio.value_or(Estimate{NAN}));
  }
  return py::dict("theory"_a = side(found.theory), "simulation"_a = side(found.simulation),
                  "ratio"_a = values(ratios), "ratio_se"_a = errors(ratios));
}

py::object run_check(const py::handle& start, Index steps, const SimulationOptions& training,
                     const std::optional<std::vector<std::string>>& links, const Folder& out,
                     bool overwrite) {
  const Start from = to_start(start);
  CheckOptions options{training};
  if (links) {
    options.links.clear();
    for (const std::string& link : *links) {
      options.links.push_back(named("links", link, all_links, link_name));
    }
  }
  Report report(out, check_report_files(), overwrite);
  const CheckReport found =
      released([&](const Progress& progress) { return check(from, {steps}, options, progress); });
  report.finish("check.gp", [&](const auto& folder) { write_check_report(found, folder); });
  return py::module_::import("json").attr("loads")(check_json(found));
}

} // namespace

void bind_spectra(py::module_& module) {
  const SimulationOptions usual;
  module.def(
      "spectrum", spectrum, "state"_a, "matrix"_a = "weight", py::kw_only(), "samples"_a = 0,
      "probes"_a = 0, "seed"_a = 1,
      "Edges, outliers and density of the 'weight', 'gradient' or 'hessian' matrix.\n\nsamples is "
      "n, by default 32 d. probes sets that many sampled spectra beside the theory.");
  module.def("exits", exits, "start"_a, "times"_a, "training"_a = usual, py::kw_only(),
             "matrix"_a = "weight", "simulate"_a = true, "samples"_a = 0, "out"_a = py::none(),
             "overwrite"_a = false,
             "When each mode leaves the bulk, up to the last of times, in the flow and in "
             "training.\n\nThe first replica's branches are kept at each time. The folder out gets "
             "the figure.");
  module.def("check", run_check, "start"_a, "steps"_a, "training"_a = usual, py::kw_only(),
             "links"_a = py::none(), "out"_a = py::none(), "overwrite"_a = false,
             "Every theory that applies, against simulation. The folder out gets the figure.");
}

} // namespace bbpflow::python
