// Times the lowest eigenpairs of one sampled Hessian, and saves its weights and inputs for a peer.
// Usage: eigenpairs DIM WIDTH MODES SAMPLES COUNT TOLERANCE FOLDER
#include <bbpflow/bbpflow.hpp>

#include <chrono>
#include <cstdio>

using namespace bbpflow;

namespace {

void save(const std::filesystem::path& file, const Matrix& matrix) {
  write_file(file, {reinterpret_cast<const char*>(matrix.data()), sizeof(double) * matrix.size()});
}

} // namespace

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape)
  const std::vector<std::string> words(argv, argv + argc);
  const auto size = [&](int i) { return Index{std::stol(words.at(i))}; };
  const FrameState state = RandomStart{Teacher::power_law(size(3), 1), size(1), size(2)}.draw(1);
  Matrix weights = Matrix::Zero(state.dim(), state.width());
  weights.topRows(state.factor().rows()) = state.factor();
  const Student student(state.teacher(), state.dim(), weights);
  const Probe probe{.samples = size(4), .threads = 1};
  const std::filesystem::path folder = words.at(7);
  if (!exists(folder / "inputs")) {
    save(folder / "weights", weights);
    save(folder / "inputs", probe_inputs(student, probe));
  }

  const SampledHessian hessian(state, probe);
  const auto start = std::chrono::steady_clock::now();
  const EigenpairSet found = extreme_eigenpairs(hessian, {.end = EigenpairOptions::End::smallest,
                                                          .count = size(5),
                                                          .tolerance = std::stod(words.at(6))})
                                 .value();
  std::printf("%g %td",
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
              found.products);
  for (const double value : found.values) {
    std::printf(" %.17g", value);
  }
}
