#include "run.hpp"

#include "bbpflow/core/files.hpp"
#include "number_lists.hpp"
#include "run_record.hpp"

#include <iostream>

namespace bbpflow::cli {

Run::Run(std::string command, Arguments& arguments, const Inputs* inputs,
         std::vector<std::string> files)
    : command_(std::move(command)), arguments_(arguments), inputs_(inputs), files_(files),
      saves_states_(arguments.knows("save-states") && arguments.flag("save-states")) {
  // Some commands take these two, for the sake of shared scripts, and have no use for them.
  if (arguments.given("seed")) {
    arguments.seed("seed");
  }
  if (arguments.given("threads") && arguments.integer("threads") < 0) {
    throw InvalidInput("threads", "must not be negative");
  }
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
  const Json earlier = overwrite ? record_to_replace(destination_, command_) : Json();
  if (saves_states_ || (!earlier.is_null() && earlier["options"].value("save-states", false))) {
    files.emplace_back("states");
  }
  folder_.emplace(destination_, files, overwrite);
  // A repeat of this run must not land on its results.
  arguments.resolved().erase("out");
  arguments.resolved().erase("overwrite");
}

std::filesystem::path Run::staging() const {
  return folder_ ? folder_->staging() : std::filesystem::path();
}

void Run::save_state(const std::string& name, const SavedState& state) const {
  if (saves_states_) {
    write_file(staging() / "states" / (name + ".json"), format_state(state));
  }
}

void Run::commit(const std::vector<std::string>& contents, const Status& status) {
  if (!folder_) {
    return;
  }
  for (std::size_t i = 0; i < contents.size(); ++i) {
    write_file(staging() / files_[i], contents[i]);
  }
  const Json record{{"options", arguments_.resolved()},
                    {"automatic", arguments_.automatic()},
                    {"inputs", inputs_ != nullptr ? inputs_->record() : Json::object()}};
  write_file(staging() / "run.json", format_run_record(command_, status, record));
  folder_->commit();
  fmt::print(stderr, "Results are in {}.\n", destination_.string());
}

int Run::finish(const std::string& result, const Status& status) {
  commit({result}, status);
  return print_result(result, status);
}

int Run::finish(const std::string& result, const std::string& json, const Status& status) {
  const bool prints_json = arguments_.flag("json");
  commit({result, json}, status);
  return print_result(prints_json ? json : result, status);
}

FigureOptions read_figure_options(Arguments& arguments) {
  FigureOptions figure{.formats = split(arguments.text("format"), ','),
                       .title = arguments.given("title") ? arguments.text("title") : "",
                       .log_time = arguments.knows("log-time") && arguments.flag("log-time")};
  validate(figure);
  return figure;
}

void Run::draw(const std::string& name, const FigureOptions& figure) const {
  if (!folder_) {
    return;
  }
  draw_figure(destination_ / (name + ".gp"));
  for (const std::string& format : figure.formats) {
    fmt::print(stderr, "Figure: {}.{}\n", (destination_ / name).string(), format);
  }
}

int print_result(const std::string& result, const Status& status) {
  if (!(std::cout << result << std::flush)) {
    throw InvalidInput("standard output", "cannot be written");
  }
  if (!status.ok()) {
    fmt::print(stderr, "bbpflow: {}\n", status.message);
  }
  return status.ok() ? 0 : 1;
}

} // namespace bbpflow::cli
