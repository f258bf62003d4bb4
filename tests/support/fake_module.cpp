// Stands in for the CUDA module, so that the command line's path to a GPU runs without one.
#include "support/fake_gpu.hpp"

#include <cstdio>
#include <cstdlib>

void bbpflow_open_accelerator(int number,
                              std::unique_ptr<bbpflow::detail::Accelerator>& accelerator) {
  using bbpflow::test::FakeGpu;
  std::fprintf(stderr, "Fake GPU %d.\n", number);
  const bool faulty = std::getenv("BBPFLOW_TEST_FAULTY_GPU") != nullptr;
  accelerator = std::make_unique<FakeGpu>(FakeGpu::Faults{.product_error = faulty ? 1e-2 : 0});
}
