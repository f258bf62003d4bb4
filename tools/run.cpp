#include "run.hpp"

#include "bbpflow/core/files.hpp"
#include "bbpflow/core/version.hpp"
#include "config_file.hpp"

#include <iostream>

namespace bbpflow::cli {

Run::Run(std::string command, Arguments& arguments, const Inputs& inputs,
         std::vector<std::string> files)
    : command_(std::move(command)), arguments_(arguments), inputs_(inputs),
      main_file_(files.front()),
      saves_states_(arguments.knows("save-states") && arguments.flag("save-states")) {
  if (!arguments.given("out")) {
    for (const char* name : {"save-states", "format", "title", "log-time"}) {
      if (arguments.on_command_line(name)) {
        throw InvalidInput(name, "needs --out, the folder to write to");
      }
    }
    saves_states_ = false;
    return;
  }
  files.emplace_back("run.json");
  destination_ = arguments.text("out");
  const bool overwrite = arguments.flag("overwrite");
  bool has_old_states = false;
  // Whatever is left in the folder must be what its run.json describes.
  if (overwrite && exists(destination_ / "run.json")) {
    const Json earlier = read_run_record(destination_ / "run.json");
    if (const std::string other = earlier.value("command", ""); other != command_) {
      throw InvalidInput("out", fmt::format("{} holds a result of `{}`; choose another folder",
                                            destination_.string(), other));
    }
    has_old_states = earlier["options"].value("save-states", false);
  }
  if (saves_states_ || has_old_states) {
    files.emplace_back("states");
  }
  folder_.emplace(destination_, files, overwrite);
  // A repeat of this run must not land on its results.
  arguments.resolved().erase("out");
  arguments.resolved().erase("overwrite");
}

void Run::computed() const {
  bar_.clear();
  fmt::print(stderr, "Computed in {:.4g} s.\n", bar_.seconds());
}

std::filesystem::path Run::staging() const {
  return folder_ ? folder_->staging() : std::filesystem::path();
}

void Run::save_state(const std::string& name, const SavedState& state) const {
  if (saves_states_) {
    write_file(staging() / "states" / (name + ".json"), format_state(state));
  }
}

int Run::finish(const std::string& result, const Status& status) {
  if (folder_) {
    const Json record{{"format", run_format},
                      {"format_version", run_format_version},
                      {"program_version", version()},
                      {"command", command_},
                      {"status", status.ok() ? "ok" : status.message},
                      {"options", arguments_.resolved()},
                      {"automatic", arguments_.automatic()},
                      {"inputs", inputs_.record()}};
    write_file(staging() / main_file_, result);
    write_file(staging() / "run.json",
               record.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
    folder_->commit();
    fmt::print(stderr, "Results are in {}.\n", destination_.string());
  }
  if (!(std::cout << result << std::flush)) {
    throw InvalidInput("standard output", "cannot be written");
  }
  if (!status.ok()) {
    fmt::print(stderr, "bbpflow: {}\n", status.message);
  }
  return status.ok() ? 0 : 1;
}

} // namespace bbpflow::cli
