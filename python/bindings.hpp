// What the parts of the Python module share. They convert and call; the mathematics is the
// library's.
#pragma once

#include "bbpflow/bbpflow.hpp"

#include <pybind11/eigen.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

namespace bbpflow::python {

namespace py = pybind11;
using namespace py::literals;

using Progress = std::function<void(double)>;

/// Runs `work` without the GIL. After Ctrl-C, the progress function that it is given throws.
void run_released(const std::function<void(const Progress&)>& work);

/// The value of the Result that `work` returns.
template <class Work>
auto released(const Work& work) {
  std::optional<decltype(work(Progress()))> result;
  run_released([&](const Progress& progress) { result.emplace(work(progress)); });
  return std::move(*result).value();
}

/// Issues a TheoryWarning unless the caveat is empty, and returns it.
std::string warned(const std::string& caveat);

/// From a FrameState, a RandomStart or a SeparatedState.
[[nodiscard]] Start to_start(const py::handle& start);
[[nodiscard]] FrameState first_state(const py::handle& start, const SimulationOptions& training);
/// Of training that the theories model.
[[nodiscard]] MeanFieldOptions plain(const SimulationOptions& training);

template <class Value, std::size_t Count>
Value named(const std::string& option, const std::string& word, const std::array<Value, Count>& all,
            const char* (*name)(Value)) {
  std::string names;
  for (const Value value : all) {
    if (word == name(value)) {
      return value;
    }
    names += std::string(names.empty() ? "" : ", ") + name(value);
  }
  throw InvalidInput(option, "must be one of " + names + ", but is '" + word + "'");
}

inline double or_nan(const std::optional<double>& number) {
  return number.value_or(NAN);
}

/// A number from each item.
template <class Items, class Read>
Vector column(const Items& items, const Read& read) {
  return Vector::NullaryExpr(
      std::ssize(items), [&](Index i) { return static_cast<double>(std::invoke(read, items[i])); });
}

/// A row from each item.
template <class Items, class Read>
Matrix rows(const Items& items, Index width, const Read& read) {
  Matrix matrix(std::ssize(items), width);
  for (Index i = 0; i < matrix.rows(); ++i) {
    matrix.row(i) = std::invoke(read, items[i]);
  }
  return matrix;
}

inline Vector values(const std::vector<Estimate>& estimates) {
  return column(estimates, &Estimate::value);
}

inline Vector errors(const std::vector<Estimate>& estimates) {
  return column(estimates,
                [](const Estimate& estimate) { return or_nan(estimate.standard_error); });
}

void bind_states(py::module_& module);
void bind_training(py::module_& module);
void bind_curves(py::module_& module);
void bind_spectra(py::module_& module);

} // namespace bbpflow::python
