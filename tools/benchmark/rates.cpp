// Prints the best rates of the kernels, in cache: normals a second, and operations a second in a
// product. Usage: benchmark-rates double|float
#include "core/backend.hpp"
#include "core/random.hpp"

#include <chrono>
#include <iostream>

namespace {

template <class Work>
double least_seconds(const Work& work) {
  std::chrono::duration<double> least(HUGE_VAL);
  for (int round = 0; round < 300; ++round) {
    const auto start = std::chrono::steady_clock::now();
    work();
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

template <class Scalar>
void print_rates() {
  constexpr int size = 192;
  const auto kernels = bbpflow::detail::make_cpu_backend<Scalar>();
  const auto a = kernels->allocate(size, size);
  const auto c = kernels->allocate(size, size);
  std::cout << size * size / least_seconds([&] { kernels->fill_normal(a, {}, {}); }) << ' '
            << 2 * size * size * size / least_seconds([&] { kernels->multiply(a, a, c, {}); })
            << '\n';
}

} // namespace

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape)
  (argc > 1 && std::string(argv[1]) == "float" ? print_rates<float> : print_rates<double>)();
}
