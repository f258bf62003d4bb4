#include "arguments.hpp"

#include "bbpflow/core/error.hpp"
#include "config_file.hpp"
#include "number_lists.hpp"
#include "option_groups.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iostream>
#include <numeric>

namespace bbpflow::cli {

Arguments::Arguments(const std::string& command, const std::string& description,
                     const std::string& operands, const std::vector<const OptionGroup*>& groups,
                     std::vector<std::string> words) {
  CLI::App app(description, "bbpflow " + command);
  app.get_formatter()->column_width(28);
  if (!operands.empty()) {
    app.add_option(operands, operands_)->type_name("");
  }
  for (const OptionGroup* group : groups) {
    for (const Option& option : group->options) {
      Value& value = values_[option.name];
      value = {.text = option.fallback, .option = &option};
      const std::string names = (option.alias.empty() ? "--" : option.alias + ",--") + option.name;
      const std::string help =
          option.help + (option.fallback.empty() ? "" : " [" + option.fallback + "]");
      CLI::Option* added =
          option.placeholder.empty()
              ? app.add_flag(names, value.text, help)
              : app.add_option(names, value.text, help)->type_name(option.placeholder);
      added->group(group->title)->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    }
  }
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    std::cout << app.help();
    throw HelpShown{};
  } catch (const CLI::ParseError& error) {
    throw InvalidInput(command, fmt::format("{}; see bbpflow {} --help", error.what(), command));
  }
  for (auto& [name, value] : values_) {
    value.source = app.count("--" + name) > 0 ? Source::command_line : Source::fallback;
  }
}

void Arguments::read_config() {
  if (given("config")) {
    const std::filesystem::path file = values_.at("config").text;
    apply(read_config_file(file), file);
  }
}

void Arguments::apply(const ConfigFile& config, const std::filesystem::path& file) {
  recorded_inputs_ = config.inputs;
  for (const auto& [name, text] : config.options) {
    if (!is_option_of_any_command(name) || name == "config") {
      throw InvalidInput(file.string(), fmt::format("'{}' is not an option", name));
    }
    if (!knows(name)) {
      skipped_[name] = text;
    } else if (!given(name)) {
      Value& value = values_.at(name);
      const bool is_path = placeholder(name) == "FILE" || placeholder(name) == "DIR";
      value.text = is_path ? (file.parent_path() / text).string() : text;
      value.source = Source::config;
    }
  }
}

bool Arguments::given(const std::string& name) const {
  return knows(name) && values_.at(name).source != Source::fallback;
}

bool Arguments::on_command_line(const std::string& name) const {
  return knows(name) && values_.at(name).source == Source::command_line;
}

void Arguments::set_default(const std::string& name, const std::string& text) {
  if (!given(name)) {
    values_.at(name).text = text;
  }
}

void Arguments::forbid(const std::string& name, const std::string& other) const {
  if (on_command_line(name) || (given(name) && !on_command_line(other))) {
    throw InvalidInput(name,
                       given(other) || !values_.at(other).text.empty()
                           ? fmt::format("has no effect with this --{}; drop one of them", other)
                           : "has no effect without --" + other);
  }
}

void Arguments::forbid_typed(const std::vector<std::string>& names,
                             const std::string& other) const {
  for (const std::string& name : names) {
    if (on_command_line(name)) {
      forbid(name, other);
    }
  }
}

std::optional<std::string> Arguments::skipped(const std::string& name) const {
  return skipped_.contains(name) ? std::optional(skipped_.at(name)) : std::nullopt;
}

void Arguments::record_automatic(const std::string& name, const Json& value) {
  if (!given(name) || values_.at(name).text == "auto") {
    resolved_[name] = value;
    automatic_.push_back(name);
  }
}

void Arguments::carry_over(const std::string& name) {
  if (given(name)) {
    const Json value = Json::parse(text(name), nullptr, false);
    if (value.is_number()) {
      resolved_[name] = value;
    }
  }
}

std::string Arguments::text(const std::string& name) {
  const Value& value = values_.at(name);
  if (value.text.empty()) {
    throw InvalidInput(name, given(name) ? "is empty" : "is required");
  }
  resolved_[name] = value.text;
  return value.text;
}

bool Arguments::flag(const std::string& name) {
  const bool set =
      (given(name) || !values_.at(name).text.empty()) && choose(name, {"false", "true"}) == 1;
  resolved_[name] = set;
  return set;
}

double Arguments::number(const std::string& name) {
  const double value = parse_number(name, text(name));
  resolved_[name] = value;
  return value;
}

std::int64_t Arguments::integer(const std::string& name) {
  const std::int64_t value = to_integer(name, parse_number(name, text(name)));
  resolved_[name] = value;
  return value;
}

int Arguments::small_integer(const std::string& name) {
  return to_small_integer(name, integer(name));
}

std::uint64_t Arguments::seed(const std::string& name) {
  const std::string digits = text(name);
  std::uint64_t value = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (parsed.ec != std::errc{} || parsed.ptr != digits.data() + digits.size()) {
    throw InvalidInput(
        name, fmt::format("must be a whole number from 0 to 2^64 - 1, but is '{}'", digits));
  }
  resolved_[name] = value;
  return value;
}

std::filesystem::path Arguments::path(const std::string& name) {
  std::filesystem::path value = text(name);
  resolved_[name] = absolute(value).lexically_normal().string();
  return value;
}

std::size_t Arguments::choose(const std::string& name, const std::vector<std::string>& words) {
  const std::string word = text(name);
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) {
    throw InvalidInput(name,
                       fmt::format("must be {}, but is '{}'", fmt::join(words, " or "), word));
  }
  return found - words.begin();
}

std::vector<std::size_t> Arguments::choose_several(const std::string& name,
                                                   const std::vector<std::string>& words) {
  const std::string list = text(name);
  std::vector<std::size_t> places;
  if (list == "all") {
    places.resize(words.size());
    std::iota(places.begin(), places.end(), 0);
    return places;
  }
  for (const std::string& word : split(list, ',')) {
    const std::size_t place = std::ranges::find(words, word) - words.begin();
    if (place == words.size() || std::ranges::count(places, place) > 0) {
      throw InvalidInput(name, fmt::format("must name {} or {}, each at most once, but is '{}'",
                                           fmt::join(words.begin(), words.end() - 1, ", "),
                                           words.back(), list));
    }
    places.push_back(place);
  }
  return places;
}

} // namespace bbpflow::cli
