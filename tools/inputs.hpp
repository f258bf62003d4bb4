// From options to the library's values.
#pragma once

#include "arguments.hpp"
#include "bbpflow/experiments/exits.hpp"
#include "bbpflow/model/state_file.hpp"

namespace bbpflow::cli {

class Inputs {
public:
  explicit Inputs(Arguments& arguments) : arguments_(arguments) {}

  Start start();
  FlowOptions flow(const FrameState& start);
  /// Call after start(), whose saved state says which batches are used up.
  SimulationOptions training();
  /// `matrix` is one of those that matrices() gave.
  ExitOptions exits(MatrixKind matrix);
  SpectrumOptions spectrum(MatrixKind matrix);
  MatrixKind matrix();
  std::vector<MatrixKind> matrices();

  /// The start and the schedule where they came from files, so that run.json stands alone.
  [[nodiscard]] Json record() const;

private:
  /// From the exponent, the step size and the schedule. Some optimisers fix the exponent.
  Policy policy(std::optional<double> fixed_exponent);
  PowerFilter power_filter();
  /// Sets the engine, device, precision and threads.
  template <class Options>
  void read_machine(Options& options);
  Index samples();
  FrameState remembered(SavedState saved);
  /// Takes a size from a file or list. Its option and any other source must agree.
  void settle(const std::string& name, Index value, const std::string& source);
  Index size(const std::string& name);
  int small_integer(const std::string& name);
  Teacher teacher();
  std::optional<Schedule> schedule();

  Arguments& arguments_;
  std::map<std::string, Index> settled_;
  std::optional<SavedState> start_from_file_;
  std::string schedule_text_;
};

} // namespace bbpflow::cli
