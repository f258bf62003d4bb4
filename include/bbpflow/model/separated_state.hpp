#pragma once

#include "bbpflow/model/frame_state.hpp"

#include <vector>

namespace bbpflow {

/// Weights in which each neuron learns one mode: w_c = aligned_c theta_i + bulk_c e_c, with
/// orthonormal e_c outside the teacher's span. The flow and the mean-field map keep this form, and
/// it takes O(P + k) memory. Neurons go in order to the P strongest modes, and any beyond k to
/// none.
class SeparatedState {
public:
  /// `aligned` has min(P, k) entries, and `bulk` has P.
  SeparatedState(Teacher teacher, Index dim, Vector aligned, Vector bulk);

  /// What stands for a random start of this scale while P is small against d.
  [[nodiscard]] static SeparatedState start(Teacher teacher, Index dim, Index width,
                                            double scale = 1);
  /// The state of the Volterra equation: P = k, aligned^2 = P mu_i and bulk^2 = P chi_i.
  [[nodiscard]] static SeparatedState near_teacher(Teacher teacher, Index dim,
                                                   const Vector& mode_scales);

  [[nodiscard]] const Teacher& teacher() const { return teacher_; }
  [[nodiscard]] Index dim() const { return dim_; }
  [[nodiscard]] Index width() const { return bulk_.size(); }
  [[nodiscard]] Index modes() const { return teacher_.modes(); }
  [[nodiscard]] const Vector& aligned() const { return aligned_; }
  [[nodiscard]] const Vector& bulk() const { return bulk_; }

  /// Whether it has the form that near_teacher() gives.
  [[nodiscard]] bool is_near_teacher() const;
  [[nodiscard]] FrameState frame() const;

private:
  Teacher teacher_;
  Index dim_;
  Vector aligned_;
  Vector bulk_;
};

/// chi_i = |w_i - sqrt(P mu_i) theta_i|^2 / P, once the neurons are rotated to make their sum
/// least. It needs P = k, and undoes SeparatedState::near_teacher.
[[nodiscard]] Vector mode_scales(const FrameState& state);

} // namespace bbpflow
