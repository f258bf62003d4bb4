// From options to the library's values.
#pragma once

#include "arguments.hpp"
#include "bbpflow/control/schedules.hpp"
#include "bbpflow/experiments/check.hpp"
#include "bbpflow/model/state_file.hpp"

namespace bbpflow::cli {

class Inputs {
public:
  explicit Inputs(Arguments& arguments) : arguments_(arguments) {}

  Start start();
  /// The start, if the options describe a separated one.
  std::optional<SeparatedState> separated_start();
  FlowOptions flow(const FrameState& start);
  MeanFieldOptions mean_field();
  VolterraModel volterra_model();
  /// Builds the problem when called, so that its cost counts as part of the computation.
  std::function<VolterraProblem()> volterra_problem();
  VolterraOptions volterra();
  /// Call after start(), whose saved state says which batches are used up.
  SimulationOptions training();
  /// `matrix` is one of those that matrices() gave.
  ExitOptions exits(MatrixKind matrix);
  CheckOptions check();
  Cost cost();
  DenoiserOptions denoiser();
  /// For confirming a schedule.
  SimulationOptions replicas();
  /// Refuses a config file whose training is not plain. True if it names SGD.
  bool require_plain_training(const std::string& theory);
  SpectrumOptions spectrum(MatrixKind matrix);
  MatrixKind matrix();
  std::vector<MatrixKind> matrices();

  /// The start and the tables, where they came from files, so that run.json stands alone.
  [[nodiscard]] Json record() const;

private:
  /// From the exponent, the step size and the schedule. Some optimisers fix the exponent.
  Policy policy(std::optional<double> fixed_exponent);
  /// That of a theory of plain training, which a config file may describe.
  Policy plain_policy(const std::string& theory);
  PowerFilter power_filter();
  PromoSchedule promo();
  Policy feedback(double eps, Index batch);
  Precision theory_precision();
  [[nodiscard]] bool repeats_recorded_start() const;
  Vector near_scales(const Teacher& teacher);
  /// The text of an option's file, or of the copy that a run.json carries.
  std::pair<std::string, std::filesystem::path> recorded_text(const std::string& name);
  /// Sets the engine, device, precision and threads.
  template <class Options>
  void read_machine(Options& options);
  Index samples();
  FrameState remembered(SavedState saved);
  /// Takes a size from a file or list. Its option and any other source must agree.
  void settle(const std::string& name, Index value, const std::string& source);
  Index size(const std::string& name);
  Teacher teacher();
  std::optional<Schedule> schedule();

  Arguments& arguments_;
  std::map<std::string, Index> settled_;
  std::optional<SavedState> start_from_file_;
  std::map<std::string, std::string> texts_;
};

} // namespace bbpflow::cli
