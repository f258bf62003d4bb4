// Runs the command line as a user does.
#pragma once

#include "support/testing.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace bbpflow::test {

struct Outcome {
  int status; ///< -1 if it was killed
  std::string out;
  std::string err;
  long peak_kilobytes;

  [[nodiscard]] Matrix numbers() const { return parse_number_table(out, "output").values; }
  [[nodiscard]] std::string header() const { return out.substr(0, out.find('\n')); }
};

/// A folder with a few input files, in which commands run.
class Session : public Scratch {
public:
  Session() {
    write("w.csv", "0.3,-0.1\n0.1,0.2\n0.5,0.1\n-0.2,0.6\n");
    write("schedule.csv", "t,a\n0,1\n1,0\n");
  }

  /// The shell reads `arguments`, and runs the command through `launcher`.
  pid_t start(const std::string& arguments, const std::string& launcher = "") {
    const std::string line = "cd '" + (*this / "").string() + "' && exec " + launcher +
                             " '" BBPFLOW_COMMAND "' " + arguments + " >.out$$ 2>.err$$";
    const pid_t child = fork();
    if (child == 0) {
      execl("/bin/sh", "sh", "-c", line.c_str(), nullptr);
      _exit(127);
    }
    return child;
  }

  Outcome finish(pid_t child) {
    int status = 0;
    rusage usage{};
    wait4(child, &status, 0, &usage);
    const auto printed = [&](const std::string& name) {
      const auto file = *this / (name + std::to_string(child));
      return exists(file) ? read_file(file) : "";
    };
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, printed(".out"), printed(".err"),
            usage.ru_maxrss};
  }

  Outcome run(const std::string& arguments, const std::string& launcher = "") {
    return finish(start(arguments, launcher));
  }

  Outcome ok(const std::string& arguments, const std::string& launcher = "") {
    Outcome outcome = run(arguments, launcher);
    REQUIRE_MESSAGE(outcome.status == 0, arguments, ": ", outcome.err);
    return outcome;
  }

  /// Checks that the command ends with status 2, no output, and these words in its message.
  void refuses(const std::string& arguments, const std::string& words,
               const std::string& launcher = "") {
    const Outcome outcome = run(arguments, launcher);
    CAPTURE(arguments);
    CAPTURE(outcome.err);
    CHECK(outcome.status == 2);
    CHECK(outcome.out.empty());
    CHECK(contains(outcome.err, words));
  }

  /// A launcher under which the library finds the fake GPU in place of CUDA, and no other module
  /// but those named.
  std::string with_fake_gpu(const std::vector<std::string>& modules = {}) {
    const std::filesystem::path built = BBPFLOW_LIBRARY_FOLDER;
    create_directory(*this / "lib");
    create_symlink(built / "libbbpflow.so.0", *this / "lib/libbbpflow.so.0");
    std::filesystem::create_symlink(BBPFLOW_FAKE_MODULE, *this / "lib/libbbpflow-cuda.so");
    for (const std::string& name : modules) {
      create_symlink(built / name, *this / "lib" / name);
    }
    return "env LD_LIBRARY_PATH='" + (*this / "lib").string() + "' ";
  }
};

} // namespace bbpflow::test
