#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>

namespace bbpflow::cli {

/// A clock, which on a terminal also draws a bar on standard error.
class ProgressBar {
public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

  void show(double fraction) {
    constexpr int width = 40;
    constexpr double interval = 0.2;
    if (on_terminal_ && seconds() > drawn_at_ + interval) {
      drawn_at_ = seconds();
      fmt::print(stderr, "\r[{:#<{}}{:.<{}}] {:3.0f}%  {:.0f} s", "",
                 static_cast<int>(fraction * width), "", width - static_cast<int>(fraction * width),
                 100 * fraction, drawn_at_);
    }
  }

  /// Ends the bar, and says how long it ran.
  void finish() const {
    fmt::print(stderr, "{}Computed in {:.4g} s.\n", drawn_at_ > 0 ? "\r\033[K" : "", seconds());
  }

private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  double drawn_at_ = 0;
};

} // namespace bbpflow::cli
