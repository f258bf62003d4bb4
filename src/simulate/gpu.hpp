#pragma once

#include "bbpflow/core/matrix.hpp"

#include <memory>

namespace bbpflow::detail {

class Accelerator;

/// The CUDA GPU with this number. Throws InvalidInput if there is none.
std::unique_ptr<Accelerator> open_gpu(int number);

/// Trains a few small replicas there and on the CPU, and throws unless they agree.
void require_agreement_with_cpu(const Accelerator& gpu, Precision precision);

/// That GPU, once it has passed the check in this precision.
const Accelerator& checked_gpu(int number, Precision precision);

} // namespace bbpflow::detail
