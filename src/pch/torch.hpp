// Precompiled: other people's headers that most of the LibTorch module includes.
#include <ATen/ATen.h>
#include <Eigen/Core>
#include <torch/csrc/autograd/autograd.h>
#include <torch/optim/optimizer.h>
#include <torch/serialize/archive.h>
