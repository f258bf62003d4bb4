// The module, and how it calls the library.
#include "bindings.hpp"

#include <atomic>
#include <csignal>

namespace bbpflow::python {
namespace {

std::atomic<bool> interrupted = false;

/// Python handles a signal only between its own instructions, so this takes Ctrl-C in its place.
class InterruptWatch {
public:
  InterruptWatch() {
    interrupted = false;
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = true; };
    action.sa_flags = SA_RESTART;
    sigaction(SIGINT, &action, &earlier_);
  }
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch() { sigaction(SIGINT, &earlier_, nullptr); }

private:
  struct sigaction earlier_{};
};

struct Interrupt : std::exception {};

unsigned long main_thread = 0;
PyObject* theory_warning = nullptr;

} // namespace

void run_released(const std::function<void(const Progress&)>& work) {
  const bool listens = PyThread_get_thread_ident() == main_thread;
  try {
    const py::gil_scoped_release release;
    std::optional<InterruptWatch> watch;
    if (listens) {
      watch.emplace();
    }
    work([listens](double) {
      if (listens && interrupted) {
        throw Interrupt();
      }
    });
  } catch (const Interrupt&) { // NOLINT(bugprone-empty-catch): raised again below
  }
  if (listens && interrupted) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
    throw py::error_already_set();
  }
}

std::string warned(const std::string& caveat) {
  if (!caveat.empty() && PyErr_WarnEx(theory_warning, caveat.c_str(), 1) != 0) {
    throw py::error_already_set();
  }
  return caveat;
}

} // namespace bbpflow::python

PYBIND11_MODULE(_core, module) { // NOLINT
  using namespace bbpflow::python;
  module.attr("__version__") = bbpflow::version();
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  theory_warning = PyErr_NewExceptionWithDoc(
      "bbpflow.TheoryWarning", "A theory was used outside its range.", PyExc_UserWarning, nullptr);
  module.attr("TheoryWarning") = py::handle(theory_warning);
  py::register_exception<bbpflow::ComputationFailed>(module, "ComputationFailed",
                                                     PyExc_RuntimeError)
      .doc() = "A run diverged, or a solver did not converge.";
  bind_states(module);
  bind_training(module);
  bind_curves(module);
  bind_spectra(module);
}
