#include "bbpflow/report/tables.hpp"
#include "report/json.hpp"

namespace bbpflow {
namespace {

using detail::Json;

std::string with_validity(Json json, const std::vector<Indicator>& indicators,
                          const std::optional<std::string>& own_caveat = {}) {
  json["validity"] = Json::object();
  for (const Indicator& indicator : indicators) {
    json["validity"][indicator.name] = {{"value", indicator.value}, {"limit", indicator.limit}};
  }
  json["caveat"] = detail::or_null(own_caveat.value_or(caveat(indicators)));
  return json.dump(2) + '\n';
}

Json block_json(const FrontBlock& block, double exponent) {
  const PowerLaws& laws = block.laws;
  Json json{{"first", block.window.first + 1},
            {"last", block.window.end},
            {"zeta", laws.zeta},
            {"beta", laws.beta},
            {"curvature", block.curvature},
            {"misfit", block.misfit}};
  if (laws.has_exponents()) {
    json.update({{"kappa", laws.amplitude_decay(exponent)},
                 {"risk_decay", laws.risk_decay(exponent)},
                 {"e_hard", PowerLaws::hard_edge_cost(exponent)},
                 {"e_tail", laws.tail_cost(exponent)},
                 {"e_bal", laws.balanced_cost(exponent)},
                 {"a_bal", laws.best_exponent()}});
  }
  return json;
}

Json estimate_json(const Estimate& estimate) {
  return {{"value", estimate.value}, {"standard_error", detail::or_null(estimate.standard_error)}};
}

} // namespace

std::string control_json(const Result<ControlSolution>& result,
                         const std::optional<Confirmation>& confirmation) {
  const auto& [schedule, prediction, fixed, sweeps] = result.partial();
  Json json = detail::json_head("bbpflow-control");
  json.update({{"status", result.ok() ? "ok" : result.status().message},
               {"sweeps", sweeps},
               {"cost", prediction.cost},
               {"risk", prediction.risk},
               {"fixed",
                {{"a", fixed.control.exponent},
                 {"cost", fixed.prediction.cost},
                 {"risk", fixed.prediction.risk},
                 {"caveat", detail::or_null(fixed.prediction.caveat)}}},
               {"gain", fixed.prediction.cost - prediction.cost},
               {"simulation", nullptr}});
  if (confirmation) {
    const auto& [scheduled, constant] = *confirmation;
    json["simulation"] = {
        {"cost", estimate_json(scheduled.cost)},
        {"risk", estimate_json(scheduled.risk)},
        {"fixed", {{"cost", estimate_json(constant.cost)}, {"risk", estimate_json(constant.risk)}}},
        {"gain", estimate_json(scheduled.gain_over(constant))}};
  }
  return with_validity(std::move(json), prediction.indicators, prediction.caveat);
}

std::string curve_json(const MeanFieldPath& path) {
  return with_validity(detail::json_head("bbpflow-meanfield"), path.indicators());
}

std::string curve_json(const VolterraProblem& problem, const Policy& policy,
                       const VolterraCurve& curve) {
  const Control last = policy.at(curve.points.empty() ? 0 : curve.points.back().time, {});
  Json json = detail::json_head("bbpflow-volterra");
  json.update({{"a", last.exponent},
               {"eta", last.eta},
               {"noise_floor", problem.noise_floor(last)},
               {"stability_limit", problem.stability_limit(last.exponent)},
               {"relative_error", curve.relative_error()},
               {"front", nullptr}});
  if (const auto front = curve.last ? curve.last->front() : std::nullopt) {
    json["front"] = block_json(front->whole, last.exponent);
    for (const FrontBlock& block : front->blocks) {
      json["front"]["blocks"].push_back(block_json(block, last.exponent));
    }
  }
  return with_validity(std::move(json), curve.indicators());
}

} // namespace bbpflow
