// The optimisers and the Hessian, against plain tensor operations in double.
#include "bbpflow/longtail/loss_hessian.hpp"
#include "bbpflow/longtail/optimizers.hpp"
#include "longtail/learner.hpp"
#include "longtail/torch/network.hpp"
#include "longtail/torch/orthogonalizer.hpp"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/serialize/archive.h>

#include <span>

#undef CHECK // LibTorch's logging has these names too
#undef CHECK_EQ
#undef CHECK_GE
#undef CHECK_GT
#undef CHECK_LE
#undef CHECK_LT
#undef CHECK_NE
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace inner = bbpflow::detail; // LibTorch has a `detail` too

extern "C" inner::MakeLearner bbpflow_make_learner;

namespace {

using Tensors = std::vector<at::Tensor>;

double gap(const at::Tensor& a, const at::Tensor& b) {
  return (a.to(at::kDouble) - b).abs().max().item<double>();
}

at::Tensor newton_schulz(const at::Tensor& update, int rounds) {
  at::Tensor x = update.flatten(1) / update.norm();
  for (int round = 0; round < rounds; ++round) {
    const at::Tensor gram = x.mm(x.t());
    x = 3.4445 * x - 4.7750 * gram.mm(x) + 2.0315 * gram.mm(gram).mm(x);
  }
  return x.reshape(update.sizes());
}

/// The paper's Algorithm 2 for one parameter.
struct PlainPromo {
  at::Tensor weights;
  at::Tensor average;

  void step(at::Tensor gradient, const MuonOptions& options, bool orthogonalize) {
    gradient = gradient + options.weight_decay() * weights;
    const double beta = options.momentum();
    average = average.defined() ? beta * average + (1 - beta) * gradient : gradient;
    at::Tensor update = options.nesterov() ? beta * average + (1 - beta) * gradient : average;
    if (orthogonalize && weights.dim() > 1) {
      update = newton_schulz(update, options.ns_iterations());
    }
    weights = weights - options.lr() * update;
  }
};

Tensors assorted_parameters() {
  at::manual_seed(seed());
  Tensors all;
  for (const std::vector<std::int64_t>& sizes : std::vector<std::vector<std::int64_t>>{
           {256, 9}, {9, 256}, {1, 33}, {33, 1}, {48, 48}, {48, 48}, {32, 16, 3, 3}, {17}, {}}) {
    all.push_back(at::randn(sizes, at::kFloat));
  }
  all.push_back(at::randn({16, 5, 3, 3}, at::kFloat).contiguous(at::MemoryFormat::ChannelsLast));
  return all;
}

void draw_gradients(const Tensors& parameters) {
  for (const at::Tensor& weights : parameters) {
    weights.mutable_grad() = at::randn_like(weights);
  }
}

Tensors in_double(const Tensors& tensors) {
  Tensors copies;
  for (const at::Tensor& tensor : tensors) {
    copies.push_back(tensor.detach().to(at::kDouble).requires_grad_());
  }
  return copies;
}

/// A dense network, with its weights as inputs x outputs.
at::Tensor plain_mlp(const Tensors& parameters, const at::Tensor& images) {
  at::Tensor x = images.flatten(1).to(at::kDouble);
  for (std::size_t i = 0; i < parameters.size(); i += 2) {
    x = at::addmm(parameters[i + 1], i == 0 ? x : x.relu(), parameters[i]);
  }
  return x;
}

/// By central differences of the gradient.
Matrix dense_hessian(const Tensors& parameters, const std::function<at::Tensor()>& loss) {
  constexpr double step = 1e-7;
  const Index size = flattened(parameters).size();
  Matrix hessian(size, size);
  Index column = 0;
  for (const at::Tensor& weights : parameters) {
    for (double& entry : std::span(weights.data_ptr<double>(), weights.numel())) {
      entry += step;
      const Vector above = flattened(torch::autograd::grad({loss()}, parameters));
      entry -= 2 * step;
      hessian.col(column++) =
          (above - flattened(torch::autograd::grad({loss()}, parameters))) / (2 * step);
      entry += step;
    }
  }
  return hessian;
}

inner::ImageBatch batch_of(const at::Tensor& images, std::vector<std::int64_t> labels) {
  return {{images.data_ptr<float>(), images.data_ptr<float>() + images.numel()}, std::move(labels)};
}

} // namespace

TEST_CASE("SGD, Muon and ProMO match the plain computation step for step") {
  for (const PromoShape& shape : {PromoShape(0.0), {1.0}, {Ramp::sine}, {Ramp::alternating}}) {
    for (const MuonOptions& options :
         {MuonOptions().weight_decay(2e-4),
          MuonOptions(0.05).nesterov(false).weight_decay(0.3).ns_iterations(3),
          MuonOptions().momentum(0)}) {
      const Tensors parameters = assorted_parameters();
      const PromoSchedule schedule{shape, 5, 2};
      Promo optimizer(parameters, options, schedule, seed());
      std::vector<PlainPromo> plain;
      for (const at::Tensor& weights : parameters) {
        plain.push_back({weights.to(at::kDouble)});
      }
      for (int step = 0; step < 10; ++step) {
        draw_gradients(parameters);
        optimizer.step();
        for (std::size_t i = 0; i < plain.size(); ++i) {
          plain[i].step(parameters[i].grad().to(at::kDouble), options,
                        schedule.orthogonalizes(step, seed()));
          CHECK(gap(parameters[i], plain[i].weights) < 1e-5);
        }
      }
    }
  }
}

TEST_CASE("SAM steps along the gradient at its uphill point") {
  Tensors parameters = assorted_parameters();
  const Vector start = flattened(parameters);
  Promo descent(parameters, MuonOptions(0.01), {0.0});
  const auto quartic = [&] {
    descent.zero_grad();
    at::Tensor loss = at::zeros({}, at::kFloat);
    for (const at::Tensor& weights : parameters) {
      loss = loss + weights.requires_grad_().pow(4).sum() / 4;
    }
    loss.backward();
    return loss;
  };
  const auto loss = sharpness_aware_step(descent, quartic, 2).item<double>();
  const Vector uphill = start + 2 * start.array().cube().matrix().normalized();
  CHECK(distance(flattened(parameters), start - 0.01 * uphill.array().cube().matrix()) < 1e-5);
  CHECK(relative_error(loss, start.array().pow(4).sum() / 4) < 1e-5);
}

TEST_CASE("Newton-Schulz by either kernels, on gradients of any size") {
  using inner::Orthogonalizer;
  for (const auto kernels : {Orthogonalizer::Kernels::fastest, Orthogonalizer::Kernels::libtorch}) {
    for (const at::Tensor& gradient : assorted_parameters()) {
      for (const auto& [type, tolerance] : {std::pair{at::kFloat, 3e-5}, {at::kDouble, 1e-12}}) {
        if (gradient.dim() < 2) {
          continue;
        }
        const auto engine = Orthogonalizer::like(gradient.to(type), kernels);
        const auto run = [&](double scale) {
          engine->input().copy_(scale * gradient.to(type));
          return engine->run(5);
        };
        CHECK(!run(NAN).defined());
        CHECK(run(0).eq(0).all().item<bool>());
        for (const double scale : {1e-30, 1e-10, 1.0, 1e30}) {
          CHECK(gap(run(scale), newton_schulz(gradient.to(at::kDouble), 5)) < tolerance);
        }
      }
    }
  }
}

TEST_CASE("a saved optimiser goes on bit for bit, and groups keep their own options") {
  const auto make = [](const Tensors& all) {
    std::vector<torch::optim::OptimizerParamGroup> groups;
    groups.emplace_back(Tensors(all.begin() + 1, all.end()));
    groups.emplace_back(Tensors{all[0]}, std::make_unique<MuonOptions>(
                                             MuonOptions(1).momentum(0).orthogonalize(false)));
    return std::make_unique<Promo>(groups, MuonOptions(), PromoSchedule{Ramp::linear, 8});
  };
  const Tensors first = assorted_parameters();
  const Tensors second = assorted_parameters();
  const auto original = make(first);
  for (int step = 0; step < 4; ++step) {
    draw_gradients(first);
    const at::Tensor expected = first[0] - first[0].grad();
    original->step();
    CHECK(gap(first[0], expected) == 0);
  }
  original->param_groups()[0].options().set_lr(0.02);
  std::stringstream file;
  torch::serialize::OutputArchive saved;
  original->save(saved);
  saved.save_to(file);
  torch::serialize::InputArchive archive;
  archive.load_from(file);
  const auto resumed = make(second);
  resumed->load(archive);
  for (int step = 0; step < 4; ++step) {
    draw_gradients(first);
    for (std::size_t i = 0; i < first.size(); ++i) {
      second[i].copy_(step == 0 ? first[i] : second[i]).mutable_grad() = first[i].grad();
    }
    original->step();
    resumed->step();
  }
  CHECK(flattened(first) == flattened(second));
  CHECK_REFUSED(Muon(first).load(archive), "other parameters");
  CHECK_REFUSED(Muon(first, MuonOptions().momentum(1)), "momentum");
  first[1].mutable_grad()[0][0] = NAN;
  CHECK_THROWS_WITH_AS(Muon(first).step(), doctest::Contains("parameter 2 is not finite"),
                       ComputationFailed);
}

TEST_CASE("a learner's losses, steps and class Hessian match those of a plain network") {
  at::manual_seed(seed());
  const LongTailOptions options;
  const ImageShape shape{1, 4, 5};
  const std::vector<Layer> layers = layers_of(Mlp{{11, 7}}, shape, 3);
  const at::Tensor images = at::randn({24, 1, 4, 5}, at::kFloat);
  const at::Tensor labels = at::arange(24, at::kLong).remainder(5).clamp_max(2);
  const at::Tensor weights = at::tensor({0.2, 0.8, 2.0}, at::kDouble);
  const at::Tensor shifts = at::tensor({-0.1, -2.0, -4.0}, at::kDouble);
  const inner::LearnerPlan plan{
      options, {NetworkOptimizer::sgd}, shape, layers, flattened({weights}), flattened({shifts}), 1,
      seed()};
  std::unique_ptr<inner::Learner> learner;
  bbpflow_make_learner(plan, learner);
  Tensors parameters = in_double(inner::Network(layers, seed(), at::kCPU).parameters());
  const auto losses = [&](const at::Tensor& classes) {
    return -(plain_mlp(parameters, images) + shifts)
                .log_softmax(1)
                .gather(1, classes.unsqueeze(1))
                .squeeze();
  };

  std::vector<PlainPromo> plain(parameters.size());
  const inner::ImageBatch batch =
      batch_of(images, {labels.data_ptr<std::int64_t>(), labels.data_ptr<std::int64_t>() + 24});
  for (int step = 0; step < 20; ++step) {
    const at::Tensor each = weights.index_select(0, labels);
    const at::Tensor loss = (each * losses(labels)).sum() / each.sum();
    const Tensors gradient = torch::autograd::grad({loss}, parameters);
    CHECK(distance(learner->updates(batch)[0], flattened(gradient)) < 1e-5);
    CHECK(distance(learner->updates(batch)[1].head(220),
                   flattened({newton_schulz(gradient[0], 5)})) < 1e-3);
    CHECK(std::abs(learner->train(batch, 0.5) - loss.item<double>()) < 1e-5);
    for (std::size_t i = 0; i < plain.size(); ++i) {
      plain[i].weights = parameters[i].detach();
      plain[i].step(gradient[i], MuonOptions(0.05).weight_decay(2e-4), false);
      parameters[i] = plain[i].weights.clone().requires_grad_();
    }
  }

  const Matrix dense =
      dense_hessian(parameters, [&] { return losses(at::full({24}, 2, at::kLong)).mean(); });
  const Vector values = eigensystem((dense + dense.transpose()) / 2).values;
  const auto part = [&](Index first, Index count) {
    return batch_of(images.narrow(0, first, count), std::vector<std::int64_t>(count, 2));
  };
  for (const SymmetricOperator& hessian :
       {learner->hessian({part(0, 24)}), learner->hessian({part(0, 17), part(17, 7)})}) {
    REQUIRE(hessian.size == 339); // too large for the routines' dense route
    const auto extreme = [&](EigenpairOptions::End end) {
      return extreme_eigenpairs(hessian, {.end = end, .tolerance = 1e-4}).value().values[0];
    };
    CHECK(relative_error(extreme(EigenpairOptions::End::largest), values.maxCoeff()) < 1e-4);
    CHECK(relative_error(extreme(EigenpairOptions::End::smallest), values.minCoeff()) < 1e-4);
    const Estimate trace = estimate_trace(hessian, {.probes = 400, .seed = seed()});
    CHECK(std::abs(trace.value - values.sum()) < 4.5 * *trace.standard_error);
    const Estimate deflated =
        estimate_trace(hessian, {.probes = 400, .seed = seed(), .deflation = 32});
    CHECK(std::abs(deflated.value - values.sum()) < 4.5 * *deflated.standard_error);
    CHECK(*deflated.standard_error < *trace.standard_error);
    // A probe's second moment has a relative deviation of at most sqrt 2.
    const SpectralMeasure density =
        lanczos_density(hessian, {.probes = 400, .steps = 3, .seed = seed()});
    CHECK(relative_error(density.weights.dot(density.values.cwiseAbs2()),
                         values.cwiseAbs2().mean()) < 0.2);
  }
}

TEST_CASE("a ResNet is the plain one, and its Hessian is the gradient's derivative") {
  at::manual_seed(seed());
  const inner::Network network(layers_of(ResNet{8}, {3, 7, 6}, 4), seed(), at::kCPU);
  const at::Tensor images = at::randn({5, 3, 7, 6}, at::kFloat);
  const at::Tensor labels = at::full({5}, 1, at::kLong);
  Tensors p = in_double(network.parameters());
  const auto plain_logits = [&](bool training) {
    const auto unit = [&](const at::Tensor& x, std::size_t i, int stride) {
      const at::Tensor y = at::conv2d(x, p[3 * i], {}, stride, at::IntArrayRef{1});
      const at::Tensor centred = training ? y - y.mean({0, 2, 3}, true) : y;
      const at::Tensor variance =
          training ? centred.square().mean({0, 2, 3}, true) : at::ones({}, at::kDouble);
      return centred / (variance + 1e-5).sqrt() * p[(3 * i) + 1].view({-1, 1, 1}) +
             p[(3 * i) + 2].view({-1, 1, 1});
    };
    at::Tensor x = unit(images.to(at::kDouble), 0, 1).relu();
    x = (x + unit(unit(x, 1, 1).relu(), 2, 1)).relu();
    for (const std::size_t i : {3, 5}) {
      const at::Tensor kept = at::avg_pool2d(x, 1, 2);
      const at::Tensor zeros = at::zeros_like(kept).chunk(2, 1)[0];
      x = (at::cat({zeros, kept, zeros}, 1) + unit(unit(x, i, 2).relu(), i + 1, 1)).relu();
    }
    return at::addmm(p[22], x.mean({2, 3}), p[21]);
  };
  using Pass = inner::Network::Pass;
  const auto logits = [&](Pass pass) { return network.logits(images, pass); };
  CHECK(gap(logits(Pass::repeat), plain_logits(true)) < 1e-5);
  CHECK(gap(logits(Pass::evaluation), plain_logits(false)) < 1e-4);

  const SymmetricOperator hessian =
      loss_hessian(network.parameters(),
                   {[&] { return at::cross_entropy_loss(logits(Pass::evaluation), labels); }});
  Tensors direction;
  for (const at::Tensor& weights : p) {
    direction.push_back(at::randn_like(weights));
  }
  const auto gradient_after = [&](double step) {
    for (std::size_t i = 0; i < p.size(); ++i) {
      p[i].detach().add_(direction[i], step);
    }
    return flattened(
        torch::autograd::grad({at::cross_entropy_loss(plain_logits(false), labels)}, p));
  };
  const Vector above = gradient_after(1e-10);
  const Vector expected = (above - gradient_after(-2e-10)) / 2e-10;
  CHECK((hessian.apply(flattened(direction)) - expected).norm() < 1e-4 * expected.norm());
}
