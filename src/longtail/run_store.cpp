#include "longtail/run_store.hpp"

#include "bbpflow/core/files.hpp"
#include "core/require.hpp"
#include "core/stored_json.hpp"

namespace bbpflow::detail {
namespace {

constexpr const char* format_name = "bbpflow-network-run";
constexpr int format_version = 1;

std::string digest_of(const Images& images) {
  return digest({reinterpret_cast<const char*>(images.pixels.data()), images.pixels.size()}) +
         digest(Json(images.labels).dump());
}

std::string settings_of(const LongTailedSet& set, const LongTailOptions& options) {
  const ImageData& data = set.data();
  const auto* mlp = std::get_if<Mlp>(&options.architecture);
  const Json network =
      mlp != nullptr ? Json(mlp->hidden) : Json(std::get<ResNet>(options.architecture).depth);
  return Json{digest_of(data.train),
              digest_of(data.test),
              data.shape.channels,
              data.shape.height,
              set.labels(),
              set.counts(),
              network,
              options.augment,
              options.epochs,
              options.batch,
              options.eta,
              options.adam_eta,
              options.rates,
              options.momentum,
              options.nesterov,
              options.weight_decay,
              options.plain_classifier,
              options.sam_radius,
              options.cb_beta,
              options.la_tau,
              options.crt_epochs,
              options.hessians,
              options.probes,
              options.seed}
      .dump();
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

RunStore::RunStore(const LongTailedSet& set, const LongTailOptions& options)
    : folder_(options.checkpoints) {
  if (folder_.empty()) {
    return;
  }
  settings_ = settings_of(set, options);
  create_directories(folder_);
  require(!lock_.emplace(folder_ / "lock").is_locked(), "out", "another run is using {}",
          folder_.string());
  lock_->lock();
}

std::filesystem::path RunStore::file(const Method& method, Index replica) const {
  const std::string rest =
      fmt::format("{} {} {}", settings_, method.ns_iterations, promo_shape_name(method.promo));
  return folder_ / fmt::format("{}-{}-{}-{}", optimizer_name(method.optimizer),
                               loss_name(method.loss), replica + 1, digest(rest));
}

std::optional<SavedRun> RunStore::load(const Method& method, Index replica) const {
  const std::filesystem::path path = file(method, replica);
  const std::string bytes = keeps() && exists(path) ? read_file(path) : "";
  const auto content = unsealed(bytes);
  if (!content) {
    return std::nullopt;
  }
  const Json json = Json::from_cbor(*content);
  require(json.at("format") == format_name && json.at("format_version") == format_version,
          path.string(), "has a newer format than this bbpflow reads; upgrade it");
  const auto& learner = json.at("learner").get_binary();
  SavedRun saved{{.losses = json.at("losses"),
                  .seconds = json.at("seconds"),
                  .accuracies = to_vector(json.at("accuracies")),
                  .retrained_accuracies = to_vector(json.at("retrained_accuracies")),
                  .traces = json.at("traces")},
                 {learner.begin(), learner.end()}};
  std::ranges::transform(json.at("curvatures"), std::back_inserter(saved.run.curvatures),
                         to_curvature);
  return saved;
}

void RunStore::save(const Method& method, Index replica, const SavedRun& saved) const {
  if (!keeps()) {
    return;
  }
  const NetworkRun& run = saved.run;
  Json json{{"format", format_name},
            {"format_version", format_version},
            {"losses", run.losses},
            {"seconds", run.seconds},
            {"accuracies", to_list(run.accuracies)},
            {"retrained_accuracies", to_list(run.retrained_accuracies)},
            {"traces", run.traces},
            {"curvatures", Json::array()},
            {"learner", Json::binary({saved.learner.begin(), saved.learner.end()})}};
  for (const ClassCurvature& curvature : run.curvatures) {
    json["curvatures"].push_back(to_json(curvature));
  }
  std::string bytes;
  Json::to_cbor(json, bytes);
  replace_file(file(method, replica), sealed(bytes));
}

} // namespace bbpflow::detail
