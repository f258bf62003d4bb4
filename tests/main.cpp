#define DOCTEST_CONFIG_IMPLEMENT
#include "contract/device.hpp"

#include <doctest/doctest.h>

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape)
  try {
    bbpflow::test::gpu_under_test();
  } catch (const bbpflow::InvalidInput& absence) {
    constexpr int skipped = 77;
    std::cout << "Skipped: " << absence.problem() << '\n';
    return skipped;
  }
  return doctest::Context(argc, argv).run();
}
