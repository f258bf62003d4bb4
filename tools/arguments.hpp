// Options from the command line and a config file. Reading one records its resolved value.
#pragma once

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace bbpflow::cli {

using Json = nlohmann::ordered_json;

struct Option {
  std::string name;
  std::string placeholder; ///< empty for a flag; FILE and DIR are relative to a config file
  std::string fallback;    ///< the default, if it has one
  std::string help;
  std::string alias;
};

struct OptionGroup {
  std::string title;
  std::vector<Option> options;
};

/// Thrown once --help has been printed.
struct HelpShown {};

struct ConfigFile;

class Arguments {
public:
  /// `operands` names the words that are not options, if the command takes any.
  Arguments(const std::string& command, const std::string& description, const std::string& operands,
            const std::vector<const OptionGroup*>& groups, std::vector<std::string> words);

  /// Takes from a config file what the command line left unset.
  void apply(const ConfigFile& config, const std::filesystem::path& file);
  /// Does so for --config, if given.
  void read_config();

  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }
  [[nodiscard]] const std::string& placeholder(const std::string& name) const {
    return values_.at(name).option->placeholder;
  }

  [[nodiscard]] bool knows(const std::string& name) const { return values_.contains(name); }
  [[nodiscard]] bool given(const std::string& name) const;
  [[nodiscard]] bool on_command_line(const std::string& name) const;

  std::string text(const std::string& name);
  bool flag(const std::string& name);
  double number(const std::string& name);
  std::int64_t integer(const std::string& name);
  int small_integer(const std::string& name);
  std::uint64_t seed(const std::string& name);
  std::filesystem::path path(const std::string& name);
  /// The value that the option's word stands for.
  template <class Value>
  Value choice(const std::string& name, const std::vector<std::pair<std::string, Value>>& choices) {
    std::vector<std::string> words;
    words.reserve(choices.size());
    for (const auto& entry : choices) {
      words.push_back(entry.first);
    }
    return choices[choose(name, words)].second;
  }

  /// The values that the option's list names, or all of them for "all".
  template <class Value, std::size_t Count>
  std::vector<Value> choices(const std::string& name, const std::array<Value, Count>& all,
                             const char* (*name_of)(Value)) {
    std::vector<std::string> words;
    std::ranges::transform(all, std::back_inserter(words), name_of);
    std::vector<Value> values;
    for (const std::size_t place : choose_several(name, words)) {
      values.push_back(all[place]);
    }
    return values;
  }

  /// Replaces an option's default.
  void set_default(const std::string& name, const std::string& text);

  /// Refuses an option that is given but overruled by another. One from a config file gives way
  /// quietly to the command line.
  void forbid(const std::string& name, const std::string& other) const;

  /// The same for options that a config file may hold for another use.
  void forbid_typed(const std::vector<std::string>& names, const std::string& other) const;

  /// What the config file says of an option that only other commands have.
  [[nodiscard]] std::optional<std::string> skipped(const std::string& name) const;

  /// Records the value that a rule chose, where the user did not.
  void record_automatic(const std::string& name, const Json& value);
  [[nodiscard]] const std::vector<std::string>& automatic() const { return automatic_; }
  /// Records an option, if given, without using it.
  void carry_over(const std::string& name);
  /// Every option read so far, with the value used.
  [[nodiscard]] Json& resolved() { return resolved_; }
  /// The contents of input files that a run.json given as --config carries.
  [[nodiscard]] const Json& recorded_inputs() const { return recorded_inputs_; }

private:
  enum class Source : std::uint8_t { fallback, config, command_line };
  struct Value {
    std::string text;
    Source source = Source::fallback;
    const Option* option = nullptr;
  };

  std::size_t choose(const std::string& name, const std::vector<std::string>& words);
  std::vector<std::size_t> choose_several(const std::string& name,
                                          const std::vector<std::string>& words);

  std::map<std::string, Value> values_;
  std::vector<std::string> operands_;
  std::map<std::string, std::string> skipped_;
  std::vector<std::string> automatic_;
  Json resolved_ = Json::object();
  Json recorded_inputs_ = Json::object();
};

} // namespace bbpflow::cli
