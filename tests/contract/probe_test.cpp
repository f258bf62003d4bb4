#include "contract/device.hpp"
#include "simulate/probe.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

/// With all d rows, so that the reference can see every coordinate of the inputs.
Student dense_student(Index dim, Index width) {
  return {Teacher::power_law(std::min<Index>(dim, 3), 1), dim,
          Random().normal(dim, width) / std::sqrt(dim)};
}

DenseModel model_of(const Student& student) {
  return {Matrix::Identity(student.state.dim(), student.state.modes()),
          student.state.teacher().strengths()};
}

template <class Scalar>
Probe probe_of(Index samples) {
  return {.samples = samples,
          .seed = seed(),
          .engine = Engine::direct,
          .precision = sizeof(Scalar) == 4 ? Precision::float32 : Precision::float64,
          .device = gpu_under_test() != nullptr ? Device::cuda : Device::cpu};
}

} // namespace

TEST_SUITE_BEGIN("contract");

TEST_CASE_TEMPLATE("a sampled gradient is that of the loss on the probe's inputs", Scalar, float,
                   double) {
  for (const auto& [dim, width, samples] : {std::tuple{1, 1, 1}, {33, 5, 257}, {257, 33, 600}}) {
    const Student student = dense_student(dim, width);
    const Probe probe = probe_of<Scalar>(samples);
    const Matrix expected =
        model_of(student).batch_gradient(student.weights, probe_inputs(student, probe));
    CHECK(distance(detail::gradient_on(make_backend<Scalar>(), student, probe), expected) <
          1e3 * unit<Scalar> * expected.norm());
  }
}

TEST_CASE("the reduced engine's sampled gradient is the CPU's") {
  const FrameState state = random_state(5000, 7, 3);
  Probe probe = probe_of<double>(257);
  probe.engine = Engine::reduced;
  const Matrix found = detail::gradient_on(make_backend<double>(), state, probe);
  probe.device = Device::cpu;
  CHECK(distance(found, sampled_gradient(state, probe)) < 1e-10);
}

TEST_CASE_TEMPLATE("a sampled Hessian matches finite differences of the gradient", Scalar, float,
                   double) {
  for (const auto& [dim, width, samples] : {std::tuple{1, 1, 1}, {33, 3, 600}, {4, 33, 33}}) {
    const Student student = dense_student(dim, width);
    const Probe probe = probe_of<Scalar>(samples);
    const Matrix inputs = probe_inputs(student, probe);
    const Matrix expected =
        jacobian([&](const Matrix& w) { return model_of(student).batch_gradient(w, inputs); },
                 student.weights, 1e-5);
    const double tolerance = (1e-9 + (100 * unit<Scalar>)) * expected.norm();

    const SampledHessian hessian = detail::hessian_on(make_backend<Scalar>(), student, probe);
    const Vector vector = Random().normal(hessian.size(), 1).normalized();
    CHECK(distance(hessian(vector), product(expected, vector)) < tolerance);
    CHECK(std::abs(hessian.trace() - expected.trace()) < 10 * tolerance);
    const auto [values, vectors] = hessian.diagonalize();
    CHECK(distance(values, eigensystem(expected).values) < tolerance);
    CHECK(distance(product(expected, vectors), vectors * values.asDiagonal()) < tolerance);
  }
}

TEST_CASE("Lanczos on a sampled Hessian finds the ends of its dense spectrum") {
  const SampledHessian hessian =
      detail::hessian_on(make_backend<double>(), dense_student(60, 4), probe_of<double>(500));
  const Vector all = hessian.diagonalize().first;
  const auto end = [&](EigenpairOptions::End which) {
    return extreme_eigenpairs({hessian.size(), hessian}, {.end = which, .count = 3}).value().values;
  };
  CHECK(distance(end(EigenpairOptions::End::largest), all.head(3)) < 1e-9);
  CHECK(distance(end(EigenpairOptions::End::smallest), all.tail(3).reverse()) < 1e-9);
}
