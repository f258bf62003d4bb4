#include "bbpflow/longtail/optimizers.hpp"

#include "bbpflow/core/error.hpp"
#include "longtail/torch/orthogonalizer.hpp"

#include <ATen/ATen.h>
#include <torch/serialize/archive.h>

#include <map>

namespace bbpflow {
namespace {

using torch::optim::OptimizerParamGroup;

constexpr std::int64_t format_version = 1;

// The core's checks use fmt, of which PyTorch 2 brings another version.
void require(bool holds, const char* subject, const char* problem) {
  if (!holds) {
    throw InvalidInput(subject, problem);
  }
}

const MuonOptions& options_of(const OptimizerParamGroup& group) {
  const auto* options = dynamic_cast<const MuonOptions*>(&group.options());
  require(options != nullptr, "options", "a parameter group of Muon or ProMO needs MuonOptions");
  require(options->lr() >= 0 && std::isfinite(options->lr()), "lr",
          "must be finite and not negative");
  require(options->momentum() >= 0 && options->momentum() < 1, "momentum", "must lie in [0, 1)");
  require(options->weight_decay() >= 0 && std::isfinite(options->weight_decay()), "weight_decay",
          "must be finite and not negative");
  return *options;
}

std::vector<at::Tensor> parameters_of(const torch::optim::Optimizer& optimizer) {
  std::vector<at::Tensor> all;
  for (const OptimizerParamGroup& group : optimizer.param_groups()) {
    all.insert(all.end(), group.params().begin(), group.params().end());
  }
  return all;
}

at::Tensor read_tensor(torch::serialize::InputArchive& archive, const std::string& key) {
  at::Tensor tensor;
  archive.try_read(key, tensor, /*is_buffer=*/true);
  return tensor;
}

} // namespace

struct Promo::State {
  PromoSchedule schedule;
  std::uint64_t seed = 0;
  std::int64_t steps = 0;
  std::map<const void*, at::Tensor> velocities; ///< by parameter
  /// Parameters of one kind share their work space, which so stays in cache.
  std::map<std::tuple<std::vector<std::int64_t>, at::ScalarType, std::string>,
           std::unique_ptr<detail::Orthogonalizer>>
      orthogonalizers;

  detail::Orthogonalizer& orthogonalizer_for(const at::Tensor& weights) {
    auto& known =
        orthogonalizers[{weights.sizes().vec(), weights.scalar_type(), weights.device().str()}];
    if (!known) {
      known = detail::Orthogonalizer::like(weights);
    }
    return *known;
  }

  /// False if the gradient was to be orthogonalised, and is not finite.
  bool update(const at::Tensor& weights, const MuonOptions& options, bool orthogonalizes) {
    require(!weights.grad().is_sparse() && weights.is_floating_point(), "parameters",
            "Muon and ProMO need real, dense gradients");
    const at::Tensor gradient = options.weight_decay() > 0
                                    ? weights.grad().add(weights, options.weight_decay())
                                    : weights.grad();
    const double beta = options.momentum();
    at::Tensor& velocity = velocities[weights.unsafeGetTensorImpl()];
    if (velocity.defined()) {
      velocity.mul_(beta).add_(gradient, 1 - beta);
    } else {
      velocity = gradient.clone();
    }
    // u = share (v + lead g). Newton-Schulz ignores the share.
    const double share = options.nesterov() && beta > 0 ? beta : 1;
    const double lead = (1 - share) / share;
    if (!orthogonalizes || weights.dim() < 2) {
      weights.add_(velocity, -options.lr() * share);
      if (lead > 0) {
        weights.add_(gradient, -options.lr() * share * lead);
      }
      return true;
    }
    detail::Orthogonalizer& orthogonalizer = orthogonalizer_for(weights);
    at::add_out(orthogonalizer.input(), velocity, gradient, lead);
    const at::Tensor direction = orthogonalizer.run(options.ns_iterations());
    if (direction.defined()) {
      weights.add_(direction, -options.lr());
    }
    return direction.defined();
  }
};

Promo::Promo(const std::vector<OptimizerParamGroup>& groups, const MuonOptions& defaults,
             const PromoSchedule& schedule, std::uint64_t seed)
    : Optimizer(std::vector<OptimizerParamGroup>(), std::make_unique<MuonOptions>(defaults)),
      own_(std::make_unique<State>(State{schedule, seed})) {
  validate(schedule);
  for (const OptimizerParamGroup& group : groups) {
    add_param_group(group);
  }
}

void Promo::add_param_group(const OptimizerParamGroup& group) {
  const OptimizerParamGroup whole(group.params(),
                                  (group.has_options() ? group.options() : *defaults_).clone());
  auto options = std::make_unique<MuonOptions>(options_of(whole));
  Optimizer::add_param_group(whole);
  param_groups_.back().set_options(std::move(options));
}

Promo::~Promo() = default;

torch::Tensor Promo::step(LossClosure closure) {
  at::Tensor loss;
  if (closure) {
    const at::AutoGradMode with_gradients(true);
    loss = closure();
  }
  const at::NoGradGuard no_gradients;
  const bool picked = own_->schedule.orthogonalizes(own_->steps++, own_->seed);
  int number = 0;
  for (const OptimizerParamGroup& group : param_groups_) {
    const MuonOptions& options = options_of(group);
    for (const at::Tensor& weights : group.params()) {
      ++number;
      if (weights.grad().defined() && weights.numel() > 0 &&
          !own_->update(weights, options, picked && options.orthogonalize())) {
        throw ComputationFailed("at step " + std::to_string(own_->steps) +
                                ", the gradient of parameter " + std::to_string(number) +
                                " is not finite; reduce the rate");
      }
    }
  }
  return loss;
}

void Promo::save(torch::serialize::OutputArchive& archive) const {
  const auto write = [&](const std::string& key, const at::Tensor& tensor) {
    archive.write(key, tensor, /*is_buffer=*/true);
  };
  const std::vector<at::Tensor> all = parameters_of(*this);
  write("bbpflow_promo",
        at::tensor({format_version, own_->steps, std::ssize(param_groups_), std::ssize(all)},
                   at::kLong));
  for (std::size_t i = 0; i < param_groups_.size(); ++i) {
    const MuonOptions& o = options_of(param_groups_[i]);
    write("options_" + std::to_string(i),
          at::tensor({o.lr(), o.momentum(), o.nesterov() ? 1.0 : 0.0, o.weight_decay(),
                      static_cast<double>(o.ns_iterations()), o.orthogonalize() ? 1.0 : 0.0},
                     at::kDouble));
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (const auto found = own_->velocities.find(all[i].unsafeGetTensorImpl());
        found != own_->velocities.end()) {
      write("velocity_" + std::to_string(i), found->second);
    }
  }
}

void Promo::load(torch::serialize::InputArchive& archive) {
  const at::Tensor head = read_tensor(archive, "bbpflow_promo");
  require(head.defined(), "archive", "holds no state of Muon or ProMO");
  const auto integer = [&](int i) { return head[i].item<std::int64_t>(); };
  require(integer(0) == format_version, "archive", "has a newer format than this bbpflow reads");
  const std::vector<at::Tensor> all = parameters_of(*this);
  const char* const misfit = "was saved for other parameters";
  require(integer(2) == std::ssize(param_groups_) && integer(3) == std::ssize(all), "archive",
          misfit);
  std::map<const void*, at::Tensor> velocities;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (const at::Tensor saved = read_tensor(archive, "velocity_" + std::to_string(i));
        saved.defined()) {
      require(saved.sizes() == all[i].sizes(), "archive", misfit);
      velocities[all[i].unsafeGetTensorImpl()] = at::empty_like(all[i].detach()).copy_(saved);
    }
  }
  for (std::size_t i = 0; i < param_groups_.size(); ++i) {
    const at::Tensor saved = read_tensor(archive, "options_" + std::to_string(i));
    const auto number = [&](int j) { return saved[j].item<double>(); };
    param_groups_[i].set_options(
        std::make_unique<MuonOptions>(MuonOptions(number(0))
                                          .momentum(number(1))
                                          .nesterov(number(2) != 0)
                                          .weight_decay(number(3))
                                          .ns_iterations(static_cast<int>(number(4)))
                                          .orthogonalize(number(5) != 0)));
  }
  own_->velocities = std::move(velocities);
  own_->steps = integer(1);
}

} // namespace bbpflow
