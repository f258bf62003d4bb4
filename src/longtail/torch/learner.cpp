#include "longtail/learner.hpp"

#include "bbpflow/longtail/loss_hessian.hpp"
#include "bbpflow/longtail/optimizers.hpp"
#include "longtail/torch/network.hpp"
#include "longtail/torch/orthogonalizer.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/optim/adam.h>
#include <torch/serialize/archive.h>

#include <span>
#include <sstream>

namespace bbpflow::detail {
namespace {

using Pass = Network::Pass;

at::Device open_device(const LongTailOptions& options) {
  if (options.device == Device::cuda && at::getNumGPUs() == 0) {
    throw InvalidInput("device", "this LibTorch has no CUDA, or finds no GPU; build against one "
                                 "that does with -Dtorch_prefix");
  }
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  at::init_num_threads();
  at::set_num_threads(options.threads_per_run);
  return options.device == Device::cuda ? at::kCUDA : at::kCPU;
}

class TorchLearner final : public Learner {
public:
  explicit TorchLearner(const LearnerPlan& plan)
      : plan_(plan), options_(plan.options), device_(open_device(options_)),
        network_(plan.layers, plan.seed, device_), parameters_(network_.parameters()),
        class_weights_(tensor_of(plan.class_weights)), logit_shifts_(tensor_of(plan.logit_shifts)) {
    choose_optimizer();
  }

  double train(const ImageBatch& batch, double rate_share) override {
    for (torch::optim::OptimizerParamGroup& group : optimizer_->param_groups()) {
      group.options().set_lr(rate_share * optimizer_->defaults().get_lr());
    }
    const Sample sample = borrow(batch);
    Pass pass = retraining_ ? Pass::evaluation : Pass::training;
    const auto differentiate = [&] {
      for (const at::Tensor& parameter : parameters_) {
        parameter.mutable_grad().reset();
      }
      const at::Tensor value = loss(sample, std::exchange(pass, Pass::repeat));
      value.backward();
      return value;
    };
    try {
      return (plan_.method.optimizer == NetworkOptimizer::sam
                  ? sharpness_aware_step(*optimizer_, differentiate, options_.sam_radius)
                  : optimizer_->step(differentiate))
          .item<double>();
    } catch (const ComputationFailed&) {
      return NAN;
    }
  }

  void begin_retraining() override {
    for (const at::Tensor& parameter : parameters_) {
      parameter.requires_grad_(false);
    }
    parameters_ = network_.renew_classifier();
    class_weights_ = logit_shifts_ = at::Tensor();
    plan_.method = {};
    retraining_ = true;
    choose_optimizer();
  }

  std::vector<std::int64_t> classify(const ImageBatch& batch) override {
    const at::NoGradGuard no_gradients;
    const at::Tensor scores = network_.logits(borrow(batch).images, Pass::evaluation);
    require_bounded(scores.abs().mean().item<double>() < 100 * largest_loss);
    const at::Tensor best = scores.argmax(1).cpu();
    return {best.data_ptr<std::int64_t>(), best.data_ptr<std::int64_t>() + best.numel()};
  }

  SymmetricOperator hessian(const std::vector<ImageBatch>& batches) override {
    double total = 0;
    for (const ImageBatch& batch : batches) {
      total += static_cast<double>(batch.labels.size());
    }
    std::vector<std::function<at::Tensor()>> terms;
    for (const ImageBatch& batch : batches) {
      const Sample borrowed = borrow(batch);
      terms.emplace_back([this, sample = Sample{borrowed.images.clone(), borrowed.labels.clone()},
                          share = static_cast<double>(batch.labels.size()) / total] {
        return share * loss(sample, Pass::evaluation);
      });
    }
    const SymmetricOperator matrix = loss_hessian(parameters_, std::move(terms));
    return {matrix.size, [matrix](const Vector& x) {
              Vector y = matrix.apply(x);
              require_bounded(y.allFinite());
              return y;
            }};
  }

  std::array<Vector, 2> updates(const ImageBatch& batch) override {
    std::vector<at::Tensor> update =
        torch::autograd::grad({loss(borrow(batch), Pass::evaluation)}, parameters_);
    const Vector gradient = flattened(update);
    require_bounded(gradient.allFinite());
    for (at::Tensor& part :
         std::span(update).first(update.size() - (options_.plain_classifier ? 2 : 0))) {
      if (part.dim() >= 2) {
        const auto orthogonalizer = Orthogonalizer::like(part);
        orthogonalizer->input().copy_(part);
        part = orthogonalizer->run(plan_.method.ns_iterations).clone();
      }
    }
    return {gradient, flattened(update)};
  }

  std::string save() override {
    torch::serialize::OutputArchive archive;
    optimizer_->save(archive);
    const std::vector<at::Tensor> tensors = network_.tensors();
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      archive.write("network_" + std::to_string(i), tensors[i].detach(), /*is_buffer=*/true);
    }
    std::ostringstream bytes;
    archive.save_to(bytes);
    return std::move(bytes).str();
  }

  void load(const std::string& saved) override {
    torch::serialize::InputArchive archive;
    archive.load_from(saved.data(), saved.size(), device_);
    optimizer_->load(archive);
    const std::vector<at::Tensor> tensors = network_.tensors();
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      at::Tensor values;
      archive.read("network_" + std::to_string(i), values, /*is_buffer=*/true);
      tensors[i].detach().copy_(values);
    }
  }

private:
  struct Sample {
    at::Tensor images;
    at::Tensor labels;
  };

  static void require_bounded(bool finite) {
    if (!finite) {
      throw ComputationFailed("its network has blown up; reduce eta");
    }
  }

  [[nodiscard]] at::Tensor tensor_of(const Vector& values) const {
    return values.size() == 0 ? at::Tensor()
                              : at::tensor(at::ArrayRef(values.data(), values.size()), at::kDouble)
                                    .to(device_, at::kFloat);
  }

  /// On the CPU, the tensors read the batch's own memory.
  [[nodiscard]] Sample borrow(const ImageBatch& batch) const {
    const Index count = std::ssize(batch.labels);
    const ImageShape& shape = plan_.shape;
    return {at::from_blob(const_cast<float*>(batch.pixels.data()),
                          {count, shape.channels, shape.height, shape.width}, at::kFloat)
                .to(device_),
            at::from_blob(const_cast<std::int64_t*>(batch.labels.data()), {count}, at::kLong)
                .to(device_)};
  }

  /// With class weights, the weighted mean.
  [[nodiscard]] at::Tensor loss(const Sample& sample, Pass pass) const {
    const at::Tensor scores = network_.logits(sample.images, pass);
    return at::cross_entropy_loss(logit_shifts_.defined() ? scores + logit_shifts_ : scores,
                                  sample.labels, class_weights_);
  }

  void choose_optimizer() {
    const Method& method = plan_.method;
    if (method.optimizer == NetworkOptimizer::adam) {
      optimizer_ = std::make_unique<torch::optim::Adam>(
          parameters_,
          torch::optim::AdamOptions(options_.eta_of(method)).weight_decay(options_.weight_decay));
      return;
    }
    const PromoShape shape = method.optimizer == NetworkOptimizer::promo ? method.promo
                             : method.orthogonalizes()                   ? 1.0
                                                                         : 0.0;
    const MuonOptions usual = MuonOptions(options_.eta_of(method))
                                  .momentum(options_.momentum)
                                  .nesterov(options_.nesterov)
                                  .weight_decay(options_.weight_decay)
                                  .ns_iterations(method.ns_iterations);
    auto classifier = std::make_unique<MuonOptions>(usual);
    classifier->orthogonalize(!options_.plain_classifier);
    const auto last = parameters_.end() - 2;
    std::vector<torch::optim::OptimizerParamGroup> groups;
    groups.emplace_back(std::vector(parameters_.begin(), last));
    groups.emplace_back(std::vector(last, parameters_.end()), std::move(classifier));
    optimizer_ = std::make_unique<Promo>(
        groups, usual, PromoSchedule{shape, options_.epochs, plan_.steps_per_epoch}, plan_.seed);
  }

  LearnerPlan plan_;
  const LongTailOptions& options_;
  at::Device device_;
  Network network_;
  std::vector<at::Tensor> parameters_; ///< those that are trained
  at::Tensor class_weights_;
  at::Tensor logit_shifts_;
  std::unique_ptr<torch::optim::Optimizer> optimizer_;
  bool retraining_ = false;
};

} // namespace

extern "C" void bbpflow_make_learner(const LearnerPlan& plan, std::unique_ptr<Learner>& learner) {
  learner = std::make_unique<TorchLearner>(plan);
}

} // namespace bbpflow::detail
