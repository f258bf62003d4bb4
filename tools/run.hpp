// What the commands share around their computation: the folder, progress, and the record.
#pragma once

#include "bbpflow/report/figures.hpp"
#include "bbpflow/report/result_folder.hpp"
#include "inputs.hpp"
#include "progress_bar.hpp"

namespace bbpflow::cli {

/// Prints the main result and any failure. Returns the exit status.
int print_result(const std::string& result, const Status& status);

[[nodiscard]] FigureOptions read_figure_options(Arguments& arguments);

class Run {
public:
  /// Claims the --out folder, if any, for `files`, run.json and the saved states.
  Run(std::string command, Arguments& arguments, const Inputs* inputs,
      std::vector<std::string> files);

  [[nodiscard]] std::function<void(double)> progress() {
    return [this](double fraction) { bar_.show(fraction); };
  }
  void computed() const { bar_.finish(); }

  [[nodiscard]] bool has_folder() const { return folder_.has_value(); }
  /// Where files go until finish(). Empty without --out.
  [[nodiscard]] std::filesystem::path staging() const;
  [[nodiscard]] const std::filesystem::path& destination() const { return destination_; }
  [[nodiscard]] bool saves_states() const { return saves_states_; }
  /// Safe to call from several threads.
  void save_state(const std::string& name, const SavedState& state) const;

  /// Prints the main result, which is also the first of the files, and completes the folder.
  /// Returns the exit status.
  int finish(const std::string& result, const Status& status);
  /// The same with a JSON summary, which is the second of the files and what --json prints.
  int finish(const std::string& result, const std::string& json, const Status& status);
  /// After finish(), runs the script of that name in the folder, if there is one.
  void draw(const std::string& name, const FigureOptions& figure) const;

private:
  void commit(const std::vector<std::string>& contents, const Status& status);

  std::string command_;
  Arguments& arguments_;
  const Inputs* inputs_; ///< of a command that has a start
  std::vector<std::string> files_;
  bool saves_states_;
  std::filesystem::path destination_;
  std::optional<ResultFolder> folder_;
  ProgressBar bar_;
};

} // namespace bbpflow::cli
