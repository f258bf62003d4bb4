// Both formats have the version of the manifest beside them.
#include "experiments/campaign/records.hpp"

#include "core/durable_files.hpp"
#include "core/stored_json.hpp"

#include <fmt/core.h>

#include <charconv>

namespace bbpflow::detail {
namespace {

using Crossings = std::vector<std::vector<Crossing>>;

Json to_rows(const std::vector<Vector>& curve) {
  Json rows = Json::array();
  std::ranges::transform(curve, std::back_inserter(rows), to_list);
  return rows;
}

std::vector<Vector> to_curve(const Json& rows) {
  std::vector<Vector> curve;
  std::ranges::transform(rows, std::back_inserter(curve), to_vector);
  return curve;
}

/// A mode's crossings go outward and inward by turns, so their times say all.
Json to_times(const Crossings& crossings) {
  Json modes = Json::array();
  for (const auto& mode : crossings) {
    Json& times = modes.emplace_back(Json::array());
    std::ranges::transform(mode, std::back_inserter(times), &Crossing::time);
  }
  return modes;
}

Crossings to_crossings(const Json& modes) {
  Crossings crossings;
  for (const Json& times : modes) {
    auto& mode = crossings.emplace_back();
    for (const Json& time : times) {
      mode.push_back({.time = time, .outward = mode.size() % 2 == 0});
    }
  }
  return crossings;
}

template <class Value>
Json to_bytes(std::span<const Value> values) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(values.data());
  return Json::binary({first, first + values.size_bytes()});
}

template <class Value>
std::vector<Value> to_values(const Json& json) {
  const auto& bytes = json.get_binary();
  std::vector<Value> values(bytes.size() / sizeof(Value));
  std::copy_n(bytes.data(), values.size() * sizeof(Value),
              reinterpret_cast<std::uint8_t*>(values.data()));
  return values;
}

Json to_json(const Matrix& matrix) {
  return {matrix.rows(), matrix.cols(),
          to_bytes<double>({matrix.data(), matrix.data() + matrix.size()})};
}

Matrix to_matrix(const Json& json) {
  return Eigen::Map<const Matrix>(to_values<double>(json.at(2)).data(), json.at(0), json.at(1));
}

const std::array<std::string, 4> status_names{"ok", "diverged", "stalled", "unresolved"};

} // namespace

std::string format_record(const PathRecord& record) {
  return Json{{"curve", to_rows(record.curve)},
              {"crossings", to_times(record.exits.crossings)},
              {"exit_times", to_list(record.exits.exit_times)},
              {"capture_times", to_list(record.exits.capture_times)},
              {"status", status_names.at(static_cast<std::size_t>(record.status.code))},
              {"message", record.status.message},
              {"steps", record.steps}}
      .dump();
}

PathRecord parse_record(std::string_view text) {
  const Json json = Json::parse(text);
  const auto code =
      std::ranges::find(status_names, json.at("status").get<std::string>()) - status_names.begin();
  return {.curve = to_curve(json.at("curve")),
          .exits = {to_crossings(json.at("crossings")), to_vector(json.at("exit_times")),
                    to_vector(json.at("capture_times"))},
          .status = {static_cast<Status::Code>(code), json.at("message")},
          .steps = json.at("steps")};
}

std::string format_checkpoint(const Checkpoint& checkpoint) {
  const auto& [replica, curve, watch] = checkpoint;
  const CrossingTracker& tracker = watch.tracker;
  const Json json{
      {"steps", replica.steps},
      {"time", fmt::format("{:.40g}", replica.time)}, // it has more digits than a double
      {"frame", to_json(replica.frame)},
      {"by_cholesky", replica.by_cholesky},
      {"sample_order", to_bytes<std::uint32_t>(replica.sample_order)},
      {"curve", to_rows(curve)},
      {"last_look", tracker.time()},
      {"margins", to_list(tracker.margins())},
      {"crossings", to_times(tracker.crossings())},
      {"last_weights", to_json(watch.weights)},
      {"landmarks", watch.landmarks},
      {"looks", watch.looks}};
  std::string bytes;
  Json::to_cbor(json, bytes);
  return sealed(bytes);
}

std::optional<Checkpoint> parse_checkpoint(std::string_view bytes) {
  const auto content = unsealed(bytes);
  if (!content) {
    return std::nullopt;
  }
  const Json json = Json::from_cbor(*content);
  Checkpoint checkpoint{
      .replica = {.steps = json.at("steps"),
                  .frame = to_matrix(json.at("frame")),
                  .by_cholesky = json.at("by_cholesky"),
                  .sample_order = to_values<std::uint32_t>(json.at("sample_order"))},
      .curve = to_curve(json.at("curve")),
      .watch = {
          {json.at("last_look"), to_vector(json.at("margins")), to_crossings(json.at("crossings"))},
          to_matrix(json.at("last_weights")),
          json.at("landmarks"),
          json.at("looks")}};
  const std::string time = json.at("time");
  std::from_chars(time.data(), time.data() + time.size(), checkpoint.replica.time);
  return checkpoint;
}

} // namespace bbpflow::detail
