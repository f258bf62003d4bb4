#include "longtail/run_store.hpp"

#include "bbpflow/core/files.hpp"
#include "core/require.hpp"
#include "core/stored_json.hpp"

namespace bbpflow::detail {
namespace {

constexpr StoredFormat run_format{"bbpflow-network-run", 1};

std::string digest_of(const Images& images) {
  return digest({reinterpret_cast<const char*>(images.pixels.data()), images.pixels.size()}) +
         digest(Json(images.labels).dump());
}

/// What this method does not use is left out, so that changing it keeps the run.
Json training_settings(const LongTailOptions& options, const Method& method) {
  const auto only = [](bool used, const Json& value) { return used ? value : Json(); };
  const auto* mlp = std::get_if<Mlp>(&options.architecture);
  const bool adam = method.optimizer == NetworkOptimizer::adam;
  return {options.device,
          options.threads_per_run,
          options.seed,
          mlp != nullptr ? Json(mlp->hidden) : Json(std::get<ResNet>(options.architecture).depth),
          options.augment,
          options.epochs,
          options.batch,
          options.rates,
          options.weight_decay,
          options.eta_of(method),
          only(!adam, {options.momentum, options.nesterov}),
          only(method.orthogonalizes(), {method.ns_iterations, options.plain_classifier}),
          only(method.optimizer == NetworkOptimizer::promo, promo_shape_name(method.promo)),
          only(method.optimizer == NetworkOptimizer::sam, options.sam_radius),
          only(method.loss == Loss::class_balanced, options.cb_beta),
          only(method.loss == Loss::logit_adjusted, options.la_tau),
          only(options.hessians > 0, options.probes)};
}

Json measurement_settings(const LongTailOptions& options, const Method& method) {
  return {options.hessians,   method.ns_iterations, options.plain_classifier, options.crt_epochs,
          options.eta_of({}), options.momentum,     options.nesterov};
}

Json to_json(const ClassCurvature& curvature) {
  return {{"largest", curvature.largest},
          {"smallest", curvature.smallest},
          {"trace", curvature.trace},
          {"values", to_list(curvature.density.values)},
          {"weights", to_list(curvature.density.weights)},
          {"sgd", {curvature.sgd.length, curvature.sgd.cosine}},
          {"muon", {curvature.muon.length, curvature.muon.cosine}}};
}

ClassCurvature to_curvature(const Json& json) {
  return {json.at("largest"),
          json.at("smallest"),
          json.at("trace"),
          {to_vector(json.at("values")), to_vector(json.at("weights"))},
          {json.at("sgd").at(0), json.at("sgd").at(1)},
          {json.at("muon").at(0), json.at("muon").at(1)}};
}

} // namespace

RunStore::RunStore(const LongTailedSet& set, const LongTailOptions& options) : options_(options) {
  if (options.checkpoints.empty()) {
    return;
  }
  const ImageData& data = set.data();
  data_digest_ = digest(Json{digest_of(data.train), digest_of(data.test), data.shape.channels,
                             data.shape.height, set.labels(), set.counts()}
                            .dump());
  create_directories(options.checkpoints);
  require(!lock_.emplace(options.checkpoints / "lock").is_locked(), "out",
          "another run is using {}", options.checkpoints.string());
  lock_->lock();
}

std::filesystem::path RunStore::file(const Method& method, Index replica) const {
  return options_.checkpoints /
         fmt::format("{}-{}-{}-{}", optimizer_name(method.optimizer), loss_name(method.loss),
                     replica + 1,
                     digest(data_digest_ + training_settings(options_, method).dump()));
}

std::optional<SavedRun> RunStore::load(const Method& method, Index replica) const {
  const std::filesystem::path path = file(method, replica);
  const std::string bytes = keeps() && exists(path) ? read_file(path) : "";
  const auto content = unsealed(bytes);
  if (!content) {
    return std::nullopt;
  }
  const Json json = Json::from_cbor(*content);
  run_format.require_of(json, path);
  const auto& learner = json.at("learner").get_binary();
  SavedRun saved{
      {.losses = json.at("losses"), .seconds = json.at("seconds"), .traces = json.at("traces")},
      {learner.begin(), learner.end()}};
  if (json.at("measured_with") == measurement_settings(options_, method)) {
    saved.run.accuracies = to_vector(json.at("accuracies"));
    saved.run.retrained_accuracies = to_vector(json.at("retrained_accuracies"));
    std::ranges::transform(json.at("curvatures"), std::back_inserter(saved.run.curvatures),
                           to_curvature);
  }
  return saved;
}

void RunStore::save(const Method& method, Index replica, const SavedRun& saved) const {
  if (!keeps()) {
    return;
  }
  const NetworkRun& run = saved.run;
  Json json = run_format.head();
  json.update({{"losses", run.losses},
               {"seconds", run.seconds},
               {"traces", run.traces},
               {"learner", Json::binary({saved.learner.begin(), saved.learner.end()})},
               {"measured_with", measurement_settings(options_, method)},
               {"accuracies", to_list(run.accuracies)},
               {"retrained_accuracies", to_list(run.retrained_accuracies)},
               {"curvatures", Json::array()}});
  for (const ClassCurvature& curvature : run.curvatures) {
    json["curvatures"].push_back(to_json(curvature));
  }
  std::string bytes;
  Json::to_cbor(json, bytes);
  replace_file(file(method, replica), sealed(bytes));
}

} // namespace bbpflow::detail
