// Watches one matrix's margins along one path, on a grid of its own: exit times must not hang on
// where the user asked for reports.
#pragma once

#include "bbpflow/experiments/exits.hpp"
#include "core/backend.hpp"

namespace bbpflow::detail {

/// Whether a sum of step sizes is at `time`, up to rounding.
[[nodiscard]] inline bool has_reached(double clock, double time) {
  return clock >= (1 - 1e-12) * time;
}

/// The theory, or Lanczos' method, has no answer at a state on the path.
struct SpectrumFailure : std::runtime_error {
  using std::runtime_error::runtime_error;

  [[nodiscard]] Status status(double time) const;
};

/// The probe that one replica's looks begin with.
[[nodiscard]] Probe first_probe(const ExitOptions& options, Index replica);

class Watch {
public:
  /// All that it carries from look to look.
  struct Memory {
    CrossingTracker tracker;       ///< of the k margins, and then of r_i - 1/2
    Matrix weights;                ///< at the last look, unless the matrix is theirs
    std::vector<double> landmarks; ///< the theory's threshold and edges there
    Index looks = 0;
  };

  /// It samples on `backend`, or without one predicts. `options` has its samples resolved.
  Watch(const ExitOptions& options, double end, Index replica, const AnyBackend* backend);

  /// Call after every step of either kind of path. They throw SpectrumFailure.
  void follow(const Flow& flow, double since);
  void follow(const Replica& replica);

  /// For the figure.
  [[nodiscard]] TimedSpectrum report(double time, const Student& student) const;
  [[nodiscard]] Student student_of(const Replica& replica) const;

  [[nodiscard]] double end() const { return end_; }
  [[nodiscard]] PathExits exits() const;
  [[nodiscard]] Memory& memory() { return memory_; }

private:
  [[nodiscard]] bool is_due(double time) const;
  void consider(double time, const Student& student);
  [[nodiscard]] Spectrum theory(const FrameState& state, TheoryOptions::Extent extent) const;
  [[nodiscard]] Spectrum sample(const Student& student, const Probe& probe,
                                const Spectrum& predicted, bool both_sides) const;
  [[nodiscard]] Probe probe(Index draw) const;
  [[nodiscard]] Vector margins(const Student& student, Spectrum* theory_there = nullptr) const;

  const ExitOptions& options_;
  double end_;
  Index replica_;
  const AnyBackend* backend_;
  Memory memory_;
};

} // namespace bbpflow::detail
