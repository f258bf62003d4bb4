#pragma once

#include "bbpflow/model/filter.hpp"
#include "bbpflow/model/frame_state.hpp"

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bbpflow {

/// What one step uses. A flow's clock is the sum of the step sizes, so it reads only the exponent.
struct Control {
  double exponent = 0.5;
  double eta = 0.03;
  /// From a callback only: it replaces the run's filter for this step.
  std::shared_ptr<const CustomFilter> filter;
};

/// The exponent, the step size or both against flow time: linear between rows, constant beyond
/// the ends. Two rows with one time make a jump, and the second holds at that time.
class Schedule {
public:
  /// `exponents` and `etas` have one value for each time; one of them may be empty.
  Schedule(std::vector<double> times, std::vector<double> exponents, std::vector<double> etas = {});

  /// From a table with the column t, and a, eta or both. `source` names the text in errors.
  [[nodiscard]] static Schedule parse(std::string_view text, const std::string& source);
  [[nodiscard]] static Schedule read(const std::filesystem::path& path);

  [[nodiscard]] const std::vector<double>& times() const { return times_; }
  [[nodiscard]] const std::vector<double>& exponents() const { return exponents_; }
  [[nodiscard]] const std::vector<double>& etas() const { return etas_; }

  /// `rest`, with whatever the schedule sets at this time.
  [[nodiscard]] Control at(double time, const Control& rest = {}) const;

private:
  std::vector<double> times_;
  std::vector<double> exponents_;
  std::vector<double> etas_;
};

/// Chooses the control along a path.
class Policy {
public:
  /// The path's current state, built only if called.
  using CurrentState = std::function<FrameState()>;
  /// It may be called from several threads at once, and by a flow at trial points in any order.
  using Callback = std::function<Control(double time, const CurrentState& state)>;

  Policy(Control constant = {});                // NOLINT(*-explicit-constructor)
  Policy(Schedule schedule, Control rest = {}); // NOLINT(*-explicit-constructor)
  explicit Policy(Callback callback);

  [[nodiscard]] Control at(double time, const CurrentState& state) const;
  /// At a sum of step sizes, which may fall a rounding error short of a schedule's round time.
  [[nodiscard]] Control at_step(double time, const CurrentState& state) const {
    return at(time * (1 + 1e-14), state);
  }

  [[nodiscard]] bool has_callback() const { return callback_ != nullptr; }
  [[nodiscard]] const std::optional<Schedule>& schedule() const { return schedule_; }
  /// The first time after `time` at which the control may jump or bend, or infinity.
  [[nodiscard]] double next_breakpoint(double time) const;
  /// The exponent, if it is known not to change.
  [[nodiscard]] std::optional<double> constant_exponent() const;
  /// The largest step size, unless a callback chooses it.
  [[nodiscard]] std::optional<double> largest_eta() const;

private:
  Control constant_;
  std::optional<Schedule> schedule_;
  Callback callback_;
};

} // namespace bbpflow
