#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace bbpflow {

/// A value or file that cannot be used. The message reads "subject: problem".
class InvalidInput : public std::invalid_argument {
public:
  InvalidInput(const std::string& subject, const std::string& problem)
      : std::invalid_argument(subject + ": " + problem), subject_(subject), problem_(problem) {}

  /// The parameter or file at fault.
  [[nodiscard]] const std::string& subject() const { return subject_; }
  [[nodiscard]] const std::string& problem() const { return problem_; }

private:
  std::string subject_;
  std::string problem_;
};

/// Thrown on asking for the value of a computation that failed.
class ComputationFailed : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// How a computation ended. A failure's message says where, and what to change.
struct Status {
  enum class Code { ok, diverged, stalled, unresolved };

  Code code = Code::ok;
  std::string message;

  [[nodiscard]] bool ok() const { return code == Code::ok; }
};

/// A value that can be read only if its computation succeeded.
template <class Value>
class [[nodiscard]] Result {
public:
  Result(Value value, Status status) : value_(std::move(value)), status_(std::move(status)) {}

  [[nodiscard]] bool ok() const { return status_.ok(); }
  [[nodiscard]] const Status& status() const { return status_; }

  /// The value; throws ComputationFailed unless ok().
  [[nodiscard]] const Value& value() const& {
    require_ok();
    return value_;
  }
  [[nodiscard]] Value value() && {
    require_ok();
    return std::move(value_);
  }

  /// The part that was finished before any failure.
  [[nodiscard]] const Value& partial() const { return value_; }

private:
  void require_ok() const {
    if (!ok()) {
      throw ComputationFailed(status_.message);
    }
  }

  Value value_;
  Status status_;
};

} // namespace bbpflow
