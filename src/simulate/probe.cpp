#include "simulate/probe.hpp"

#include "model/shape.hpp"
#include "simulate/batch_gradient.hpp"
#include "simulate/crew.hpp"

namespace bbpflow {
namespace detail {
namespace {

template <class Scalar>
Matrix typed_gradient(Backend<Scalar>& backend, const Student& student, const Probe& probe) {
  const FrameState& state = student.state;
  SimulationOptions options = as_batch(probe);
  if (student.weights.rows() > state.factor().rows()) {
    options.engine = Engine::direct;
  }
  const Layout layout = layout_for(state, state.width(), options);
  const double unit = weight_unit(state.teacher());
  const auto weights = backend.allocate(layout.frame_rows, layout.rank);
  const auto gradient = backend.allocate(layout.rows(), layout.rank);
  backend.upload(student.weights / unit, weights.row_range(0, student.weights.rows()));
  BatchGradient<Scalar>(backend, state, state.teacher().strengths() / (unit * unit), layout,
                        order_of(probe))
      .compute(probe.training_set ? 0 : probe.draw, weights, gradient);
  return unit * unit * unit * backend.download(gradient);
}

} // namespace

SimulationOptions as_batch(const Probe& probe) {
  require_between("samples", probe.samples, 1, 4'000'000'000);
  require_between("replica", probe.replica, 0, most_replicas - 1);
  require_between("draw", probe.draw, 0, most_steps);
  require(!probe.training_set || probe.engine != Engine::reduced, "engine",
          "a reused data set needs the direct engine");
  return {.policy = Control{1, 1e9}, // it takes no step, so none may be refused as too small
          .batch = probe.samples,
          .seed = probe.seed,
          .engine = probe.training_set ? Engine::direct : probe.engine,
          .precision = probe.precision,
          .threads = probe.threads,
          .device = probe.device};
}

// A data set holds the inputs that a fresh first batch of its size would.
SampleOrder order_of(const Probe& probe) {
  return {as_batch(probe), probe.replica, !probe.training_set};
}

Footprint gradient_footprint(const FrameState& state, const Probe& probe) {
  return validate(state, as_batch(probe));
}

Matrix gradient_on(const AnyBackend& backend, const Student& student, const Probe& probe) {
  return std::visit([&](const auto& typed) { return typed_gradient(*typed, student, probe); },
                    backend);
}

} // namespace detail

Matrix sampled_gradient(const Student& student, const Probe& probe) {
  const detail::Crew crew(detail::as_batch(probe), 1,
                          detail::gradient_footprint(student.state, probe));
  return detail::gradient_on(crew.lone_backend(), student, probe);
}

Matrix probe_inputs(const Student& student, const Probe& probe) {
  SimulationOptions options = detail::as_batch(probe);
  options.device = Device::cpu;
  const double bytes = detail::matrix_bytes(student.weights.rows(), probe.samples);
  detail::require_memory(4 * bytes, "use fewer samples, or the annealed law");
  detail::SampleOrder order = detail::order_of(probe);
  order.begin_batch(probe.training_set ? 0 : probe.draw);
  return std::visit(
      [&](const auto& backend) {
        const auto inputs = backend->allocate(student.weights.rows(), probe.samples);
        backend->fill_normal(inputs, order.stream(detail::Purpose::batch), {});
        return backend->download(inputs);
      },
      detail::Crew(options, 1, {bytes, bytes}).lone_backend());
}

} // namespace bbpflow
