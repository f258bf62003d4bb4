#pragma once

// Eigen's allocator follows the instruction set. Pinning the alignment lets a program and the
// library free each other's matrices whatever -march each was built with.
#ifndef EIGEN_MAX_ALIGN_BYTES
#define EIGEN_MAX_ALIGN_BYTES 64
#endif

#include <Eigen/Core>

static_assert(EIGEN_MAX_ALIGN_BYTES == 64,
              "bbpflow needs -DEIGEN_MAX_ALIGN_BYTES=64: use `pkg-config --cflags bbpflow`");

namespace bbpflow {

using Index = Eigen::Index;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using MatrixRef = Eigen::Ref<const Matrix>;

/// The arithmetic of a computation. Inputs and results are always double.
enum class Precision { float32, float64, extended };

enum class Device { cpu, cuda };

} // namespace bbpflow
