// Precompiled: other people's headers that most of the LibTorch module includes.
#include <ATen/core/ivalue.h> // first, or Clang cannot read LibTorch 1.13 as C++20

#include <ATen/ATen.h>
#include <Eigen/Core>
#include <torch/csrc/autograd/autograd.h>
#include <torch/optim/optimizer.h>
#include <torch/serialize/archive.h>
