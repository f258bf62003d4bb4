// A recipe is a TOML file: shared options, runs of the other commands, and a gnuplot script.
#include "bbpflow/core/files.hpp"
#include "bbpflow/report/figures.hpp"
#include "commands.hpp"
#include "config_file.hpp"
#include "number_lists.hpp"
#include "recipes.hpp"
#include "run.hpp"

#include <algorithm>
#include <iostream>
#include <sstream>

namespace bbpflow::cli {
namespace {

namespace fs = std::filesystem;

struct Recipe {
  std::string text;
  fs::path file;
  std::string plot;
  double height = 2.8;
  std::vector<Json> runs; ///< each with all its options, its name and its command
};

/// A table whose name is a list stands for one run for each name, and its other lists run along.
std::vector<Json> expanded(const Json& shared, const Json& table, const fs::path& file) {
  const Json names = table.value("name", Json());
  std::vector<Json> runs(names.is_array() ? names.size() : 1, shared);
  for (const auto& [key, value] : table.items()) {
    const bool varies = names.is_array() && value.is_array();
    if (varies && value.size() != names.size()) {
      throw InvalidInput(
          file, fmt::format("{} has {} values for {} names", key, value.size(), names.size()));
    }
    for (std::size_t i = 0; i < runs.size(); ++i) {
      runs[i][key] = varies ? value[i] : value;
    }
  }
  return runs;
}

void require_sound(const Recipe& recipe) {
  const auto refuse = [&](const std::string& problem) { throw InvalidInput(recipe.file, problem); };
  if (recipe.plot.empty() || recipe.runs.empty()) {
    refuse("needs a plot, and at least one [[run]]");
  }
  for (const Json& run : recipe.runs) {
    if (!run.value("name", Json()).is_string() || !run.value("command", Json()).is_string()) {
      refuse("each run needs a name and a command");
    }
    const std::string name = run["name"];
    const auto plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
    };
    if (name.empty() || !std::ranges::all_of(name, plain) ||
        std::ranges::count(recipe.runs, name, [](const Json& other) {
          return spelled(other.value("name", Json()));
        }) > 1) {
      refuse(fmt::format("the run name '{}' must be unique, of letters, digits, - and _", name));
    }
  }
}

Recipe parse_recipe(std::string text, const fs::path& file) {
  Json shared = parse_toml(text, file);
  const auto take = [&](const char* key, const Json& otherwise) {
    Json value = shared.value(key, otherwise);
    shared.erase(key);
    return value;
  };
  Recipe recipe{std::move(text), file, spelled(take("plot", "")),
                parse_number("height", spelled(take("height", 2.8)))};
  for (const Json& table : take("run", Json::array())) {
    if (!table.is_object()) {
      throw InvalidInput(file, "write each run as a table [[run]]");
    }
    std::ranges::move(expanded(normalized(shared, file), normalized(table, file), file),
                      std::back_inserter(recipe.runs));
  }
  require_sound(recipe);
  return recipe;
}

std::vector<Recipe> chosen_recipes(const std::vector<std::string>& words) {
  std::vector<Recipe> recipes;
  std::string names;
  for (const auto& [name, text] : built_in_recipes) {
    names += fmt::format(" {}", name);
  }
  for (const std::string& word : words) {
    const std::size_t before = recipes.size();
    if (word.ends_with(".toml")) {
      recipes.push_back(parse_recipe(read_file(word), word));
    }
    for (int number = 1; const auto& [name, text] : built_in_recipes) {
      if (word == std::to_string(number++) || word == name || word == "all") {
        recipes.push_back(parse_recipe(std::string(text), std::string(name) + ".toml"));
      }
    }
    if (recipes.size() == before) {
      throw InvalidInput(
          "figure",
          fmt::format("'{}' is not all, a .toml file, or the number of one of{}", word, names));
    }
  }
  if (recipes.empty()) {
    throw InvalidInput("figure",
                       fmt::format("name all, a .toml file, or the number of one of{}", names));
  }
  return recipes;
}

/// Swallows standard output while it lives.
class Hush {
public:
  Hush() = default;
  Hush(const Hush&) = delete;
  Hush& operator=(const Hush&) = delete;
  ~Hush() { std::cout.rdbuf(saved_); }

private:
  std::ostringstream sink_;
  std::streambuf* saved_ = std::cout.rdbuf(sink_.rdbuf());
};

int perform(Json run, const Recipe& recipe, const fs::path& folder, Arguments& arguments) {
  const std::string name = run["name"];
  const std::string command = run["command"];
  run.erase("name");
  run.erase("command");
  run["out"] = absolute(folder / name).string();
  run["overwrite"] = arguments.flag("overwrite");
  for (const char* option : {"seed", "threads"}) {
    if (arguments.given(option)) {
      run[option] = arguments.text(option);
    }
  }
  // A file may be the result of an earlier run.
  for (Json& value : run) {
    const fs::path path = spelled(value);
    if (path.has_parent_path() &&
        std::ranges::count(recipe.runs, Json(path.parent_path().string()),
                           [](const Json& other) { return other["name"]; }) > 0) {
      value = absolute(folder / path).string();
    }
  }
  fmt::print(stderr, "\n{}, run {}:\n", recipe.file.stem().string(), name);
  const Hush hush;
  return run_configured(command, to_config({{"options", run}}), recipe.file);
}

} // namespace

int run_figure(Arguments& arguments) {
  const FigureOptions figure{.formats = split(arguments.text("format"), ',')};
  validate(figure);
  for (const Recipe& recipe : chosen_recipes(arguments.operands())) {
    const fs::path folder = fs::path(arguments.text("out")) / recipe.file.stem();
    std::vector<std::string> files = recipe_report_files();
    files.emplace_back("recipe.toml");
    ResultFolder result(folder, files, arguments.flag("overwrite"));
    write_recipe_script(recipe.plot, recipe.height, result.staging(), figure);
    write_file(result.staging() / "recipe.toml", recipe.text);
    for (const Json& run : recipe.runs) {
      if (const int status = perform(run, recipe, folder, arguments); status != 0) {
        return status;
      }
    }
    result.commit();
    draw_figure(folder / "figure.gp");
    for (const std::string& format : figure.formats) {
      std::cout << (folder / ("figure." + format)).string() << '\n' << std::flush;
    }
  }
  return 0;
}

} // namespace bbpflow::cli
