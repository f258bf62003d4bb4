// The model's classes.
#include "bindings.hpp"

namespace bbpflow::python {
namespace {

Policy policy_from(std::optional<double> exponent, std::optional<double> eta,
                   const std::optional<Schedule>& schedule) {
  if (schedule &&
      ((exponent && !schedule->exponents().empty()) || (eta && !schedule->etas().empty()))) {
    throw InvalidInput("schedule", "already sets the exponent or eta that is given beside it");
  }
  const Control control{exponent.value_or(Control{}.exponent), eta.value_or(Control{}.eta)};
  return schedule ? Policy(*schedule, control) : control;
}

} // namespace

void bind_training(py::module_& module) {
  py::class_<Schedule>(
      module, "Schedule",
      "The exponent, the step size or both against flow time, linear between rows.")
      .def(py::init<std::vector<double>, std::vector<double>, std::vector<double>>(), "times"_a,
           "exponents"_a = std::vector<double>(), "etas"_a = std::vector<double>())
      .def_static("read", &Schedule::read, "path"_a,
                  "From a table with the column t, and a, eta or both.")
      .def_property_readonly(
          "times", [](const Schedule& self) { return column(self.times(), std::identity()); })
      .def_property_readonly(
          "exponents",
          [](const Schedule& self) { return column(self.exponents(), std::identity()); })
      .def_property_readonly(
          "etas", [](const Schedule& self) { return column(self.etas(), std::identity()); });

  const SimulationOptions usual;
  const auto make = [](std::optional<double> exponent, std::optional<double> eta,
                       const std::optional<Schedule>& schedule, std::optional<double> eps,
                       Index batch, double momentum, bool nesterov, double weight_decay,
                       std::optional<int> newton_schulz,
                       const std::optional<std::variant<double, std::string>>& promo,
                       Index promo_steps, double sam_radius, std::optional<Index> dataset_size,
                       Index replicas, std::uint64_t seed, const std::string& engine,
                       bool single_precision, bool cuda, int threads) {
    std::optional<PromoSchedule> ramp;
    if (promo) {
      const auto* name = std::get_if<std::string>(&*promo);
      ramp = {name != nullptr ? parse_promo_shape(*name) : std::get<double>(*promo), promo_steps};
      newton_schulz = newton_schulz.value_or(NewtonSchulzFilter{}.iterations);
    }
    if (newton_schulz && (eps || exponent)) {
      throw InvalidInput(promo ? "promo" : "newton_schulz", "has no exponent and no eps");
    }
    return SimulationOptions{
        .policy = policy_from(exponent, eta, schedule),
        .filter = newton_schulz ? Filter(NewtonSchulzFilter{*newton_schulz}) : PowerFilter{eps},
        .momentum = momentum,
        .nesterov = nesterov,
        .weight_decay = weight_decay,
        .promo = ramp,
        .sam_radius = sam_radius,
        .batch = batch,
        .dataset_size = dataset_size,
        .replicas = replicas,
        .seed = seed,
        .engine =
            named("engine", engine, std::array{Engine::automatic, Engine::direct, Engine::reduced},
                  engine_name),
        .precision = single_precision ? Precision::float32 : Precision::float64,
        .threads = threads,
        .device = cuda ? Device::cuda : Device::cpu};
  };
  py::class_<SimulationOptions>(
      module, "Training",
      "How to train, with the command line's defaults: exponent 0.5 and eta 0.03.\n\n"
      "newton_schulz is a number of rounds, in place of the power. promo, a ramp over\n"
      "promo_steps or a probability, keeps those for some steps. SAM is exponent 1 with a\n"
      "sam_radius. One object serves a simulation and the theories of it.")
      .def(py::init(make), py::kw_only(), "exponent"_a = py::none(), "eta"_a = py::none(),
           "schedule"_a = py::none(), "eps"_a = py::none(), "batch"_a = usual.batch,
           "momentum"_a = 0.0, "nesterov"_a = false, "weight_decay"_a = 0.0,
           "newton_schulz"_a = py::none(), "promo"_a = py::none(), "promo_steps"_a = 0,
           "sam_radius"_a = 0.0, "dataset_size"_a = py::none(), "replicas"_a = usual.replicas,
           "seed"_a = usual.seed, "engine"_a = "auto", "single_precision"_a = false,
           "cuda"_a = false, "threads"_a = 0);
}

void bind_states(py::module_& module) {
  py::class_<Teacher>(module, "Teacher", "The strengths mu_i of the teacher.")
      .def(py::init<Vector>(), "strengths"_a)
      .def_static("power_law", &Teacher::power_law, "modes"_a, "gamma"_a,
                  "mu_i = i^-gamma, for i from 1.")
      .def_property_readonly("strengths", &Teacher::strengths);

  const auto from_weights = [](const Teacher& teacher, const Matrix& weights,
                               const std::optional<Matrix>& directions) {
    return directions ? FrameState::from_weights(teacher, weights, *directions)
                      : FrameState::from_weights(teacher, weights);
  };
  py::class_<FrameState>(module, "FrameState",
                         "The student's weights, up to rotations that fix the teacher.")
      .def_static(
          "from_weights", from_weights, "teacher"_a, "weights"_a, "directions"_a = py::none(),
          "From d x P weights, and d x k directions that by default are the first k coordinates.")
      .def_static(
          "read", [](const std::filesystem::path& path) { return read_state(path).state; },
          "path"_a, "From a file of --save-states.")
      .def_property_readonly("teacher", &FrameState::teacher)
      .def_property_readonly("dim", &FrameState::dim)
      .def_property_readonly("factor", &FrameState::factor, "Y = [M^T; L].")
      .def("risk", &FrameState::risk, "The population risk.")
      .def("overlaps", &FrameState::overlaps,
           "r_i, the share of each teacher direction in the student's span.")
      .def("gradient", &FrameState::gradient, "G, in the basis of the factor.")
      .def("gram", &FrameState::gram, "Q = W^T W.")
      .def("alignment", &FrameState::alignment, "M = W^T Theta.")
      .def("capture", &FrameState::capture, "C = M^T Q^+ M.");

  py::class_<RandomStart>(module, "RandomStart",
                          "Weights with N(0, scale^2 / dim) entries, drawn anew for each replica.")
      .def(py::init<Teacher, Index, Index, double>(), "teacher"_a, "dim"_a, "width"_a,
           "scale"_a = 1.0)
      .def("draw", &RandomStart::draw, "seed"_a = 1, "replica"_a = 0, "One replica's state.");

  py::class_<SeparatedState>(module, "SeparatedState",
                             "Weights in which each neuron learns one mode.")
      .def_static("start", &SeparatedState::start, "teacher"_a, "dim"_a, "width"_a, "scale"_a = 1.0,
                  "What stands for a random start.")
      .def_static("near_teacher", &SeparatedState::near_teacher, "teacher"_a, "dim"_a,
                  "mode_scales"_a, "With P = k, and these chi_i.")
      .def("frame", &SeparatedState::frame, "The same weights as a FrameState.");
}

Start to_start(const py::handle& start) {
  if (py::isinstance<RandomStart>(start)) {
    return start.cast<RandomStart>();
  }
  if (py::isinstance<SeparatedState>(start)) {
    return start.cast<const SeparatedState&>().frame();
  }
  if (!py::isinstance<FrameState>(start)) {
    throw py::type_error("start must be a FrameState, a RandomStart or a SeparatedState");
  }
  return start.cast<FrameState>();
}

FrameState first_state(const py::handle& start, const SimulationOptions& training) {
  return to_start(start).state(training.seed);
}

MeanFieldOptions plain(const SimulationOptions& training) {
  if (const std::string why = why_flow_does_not_apply(training); !why.empty()) {
    throw InvalidInput("training", why);
  }
  return {training.policy, std::get<PowerFilter>(training.filter).eps.value_or(0), training.batch};
}

} // namespace bbpflow::python
