#include "core/cpu/kernels.hpp"

namespace bbpflow::detail {

void run_shares(int parts, const std::function<void(int, int)>& work) {
  if (parts <= 1) {
    work(0, 1);
    return;
  }
#pragma omp parallel for num_threads(parts) schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    work(part, parts);
  }
}

} // namespace bbpflow::detail
