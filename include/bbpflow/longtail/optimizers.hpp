// Muon, ProMO and SAM for a LibTorch program. Link with `pkg-config --libs bbpflow-torch`.
#pragma once

#include "bbpflow/model/promo.hpp"

#include <ATen/core/ivalue.h> // first, or Clang cannot read LibTorch 1.13 as C++20
#include <torch/optim/optimizer.h>

namespace bbpflow {

/// One step takes a parameter W with the gradient g to
///   g <- g + weight_decay W,
///   v <- momentum v + (1 - momentum) g, from v = g at first,
///   u = v, or momentum v + (1 - momentum) g with Nesterov,
///   W <- W - lr NewtonSchulz(u).
/// A kernel is flattened to a matrix, one row to an output. Vectors and scalars move by u itself.
/// PyTorch's SGD sums its momentum, so its steps are 1 / (1 - momentum) times as long.
struct MuonOptions : torch::optim::OptimizerCloneableOptions<MuonOptions> {
  MuonOptions(double lr = 0.1) : lr_(lr) {} // NOLINT(*-explicit-constructor)

  TORCH_ARG(double, lr);
  TORCH_ARG(double, momentum) = 0.9;
  TORCH_ARG(bool, nesterov) = true;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(int, ns_iterations) = 5;
  TORCH_ARG(bool, orthogonalize) = true; ///< false for a group of embeddings, say

public:
  [[nodiscard]] double get_lr() const override { return lr(); }
  void set_lr(double value) override { lr(value); }
};

/// Orthogonalises the steps that its schedule picks, and takes the others along u.
class Promo : public torch::optim::Optimizer {
public:
  Promo(const std::vector<torch::optim::OptimizerParamGroup>& groups, const MuonOptions& defaults,
        const PromoSchedule& schedule, std::uint64_t seed = 1);
  Promo(const std::vector<torch::Tensor>& parameters, const MuonOptions& options,
        const PromoSchedule& schedule, std::uint64_t seed = 1)
      : Promo({torch::optim::OptimizerParamGroup(parameters)}, options, schedule, seed) {}
  ~Promo() override;

  /// Use this one: that of the base class, in PyTorch 2, drops options of any type but its own.
  // NOLINTNEXTLINE(*-shadowing-base-method)
  void add_param_group(const torch::optim::OptimizerParamGroup& group);

  /// Throws ComputationFailed if a gradient that it orthogonalises is not finite.
  torch::Tensor step(LossClosure closure = nullptr) override;

  /// The momentum, the groups' options and the count of steps. The schedule and the seed stay those
  /// of the constructor.
  void save(torch::serialize::OutputArchive& archive) const override;
  void load(torch::serialize::InputArchive& archive) override;

private:
  struct State;
  std::unique_ptr<State> own_;
};

/// Orthogonalises every step.
class Muon : public Promo {
public:
  explicit Muon(const std::vector<torch::optim::OptimizerParamGroup>& groups,
                const MuonOptions& defaults = {})
      : Promo(groups, defaults, {1.0}) {}
  explicit Muon(const std::vector<torch::Tensor>& parameters, const MuonOptions& options = {})
      : Promo(parameters, options, {1.0}) {}
};

/// SAM: one step of any optimiser, with the gradient at W + radius g / |g|. `closure` clears the
/// gradients, evaluates one batch and calls backward(); it runs twice. Returns its first loss.
torch::Tensor sharpness_aware_step(torch::optim::Optimizer& optimizer,
                                   const torch::optim::Optimizer::LossClosure& closure,
                                   double radius = 0.05);

} // namespace bbpflow
