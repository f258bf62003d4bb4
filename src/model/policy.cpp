#include "bbpflow/model/policy.hpp"

#include "bbpflow/core/files.hpp"
#include "core/require.hpp"

#include <algorithm>

namespace bbpflow {
namespace {

using detail::require;

Control validated(Control control) {
  detail::require_between("exponent", control.exponent, 0, 1);
  detail::require_positive("eta", control.eta);
  require(!control.filter || control.filter->map, "filter", "has no function");
  return control;
}

Control without_filter(Control control) {
  require(!control.filter, "policy", "may set a filter only from a callback");
  return validated(std::move(control));
}

} // namespace

Schedule::Schedule(std::vector<double> times, std::vector<double> exponents,
                   std::vector<double> etas)
    : times_(std::move(times)), exponents_(std::move(exponents)), etas_(std::move(etas)) {
  require(!times_.empty() && !(exponents_.empty() && etas_.empty()), "schedule",
          "needs the column t, and a, eta or both");
  for (const auto* column : {&exponents_, &etas_}) {
    require(column->empty() || column->size() == times_.size(), "schedule",
            "has {} times but {} values", times_.size(), column->size());
  }
  for (std::size_t row = 0; row < times_.size(); ++row) {
    try {
      detail::require_between("t", times_[row], row > 0 ? times_[row - 1] : 0, 1e300);
      validated({.exponent = exponents_.empty() ? 0 : exponents_[row],
                 .eta = etas_.empty() ? 1 : etas_[row]});
    } catch (const InvalidInput& error) {
      throw InvalidInput("schedule", fmt::format("in data row {}, {} {}", row + 1, error.subject(),
                                                 error.problem()));
    }
  }
}

Schedule Schedule::parse(std::string_view text, const std::string& source) {
  const auto columns =
      parse_named_columns(text, source, {"t", "a", "eta"}, "t, and a, eta or both");
  try {
    return {columns[0], columns[1], columns[2]};
  } catch (const InvalidInput& error) {
    throw InvalidInput(source, error.problem());
  }
}

Schedule Schedule::read(const std::filesystem::path& path) {
  return parse(read_file(path), path.string());
}

Control Schedule::at(double time, const Control& rest) const {
  const Index next = std::ranges::upper_bound(times_, time) - times_.begin();
  const Index before = std::max<Index>(next - 1, 0);
  const Index after = std::min(next, std::ssize(times_) - 1);
  const double share =
      before == after ? 0 : (time - times_[before]) / (times_[after] - times_[before]);
  const auto interpolate = [&](const std::vector<double>& column, double otherwise) {
    return column.empty() ? otherwise : std::lerp(column[before], column[after], share);
  };
  return {.exponent = interpolate(exponents_, rest.exponent), .eta = interpolate(etas_, rest.eta)};
}

Policy::Policy(Control constant) : constant_(without_filter(std::move(constant))) {}

Policy::Policy(Schedule schedule, Control rest)
    : constant_(without_filter(std::move(rest))), schedule_(std::move(schedule)) {}

Policy::Policy(Callback callback) : callback_(std::move(callback)) {
  require(callback_ != nullptr, "policy", "has no function");
}

Control Policy::at(double time, const CurrentState& state) const {
  if (callback_) {
    return validated(callback_(time, state));
  }
  return schedule_ ? schedule_->at(time, constant_) : constant_;
}

double Policy::next_breakpoint(double time) const {
  if (!schedule_) {
    return HUGE_VAL;
  }
  const auto next = std::ranges::upper_bound(schedule_->times(), time);
  return next == schedule_->times().end() ? HUGE_VAL : *next;
}

std::optional<double> Policy::constant_exponent() const {
  if (callback_) {
    return std::nullopt;
  }
  if (!schedule_ || schedule_->exponents().empty()) {
    return constant_.exponent;
  }
  const auto [least, most] = std::ranges::minmax(schedule_->exponents());
  return least == most ? std::optional(least) : std::nullopt;
}

std::optional<double> Policy::largest_eta() const {
  if (callback_) {
    return std::nullopt;
  }
  return !schedule_ || schedule_->etas().empty() ? constant_.eta
                                                 : std::ranges::max(schedule_->etas());
}

} // namespace bbpflow
