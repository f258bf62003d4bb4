#include "bbpflow/model/separated_state.hpp"

#include "core/singular_system.hpp"
#include "model/shape.hpp"

namespace bbpflow {

using detail::require;

SeparatedState::SeparatedState(Teacher teacher, Index dim, Vector aligned, Vector bulk)
    : teacher_(std::move(teacher)), dim_(dim), aligned_(std::move(aligned)),
      bulk_(std::move(bulk)) {
  detail::require_sizes(dim, width(), modes());
  detail::require_room(dim, width(), modes());
  require(aligned_.size() == std::min(width(), modes()), "aligned",
          "has {} entries, but {} neurons and {} modes need {}", aligned_.size(), width(), modes(),
          std::min(width(), modes()));
  detail::require_weights(aligned_);
  detail::require_weights(bulk_);
}

SeparatedState SeparatedState::start(Teacher teacher, Index dim, Index width, double scale) {
  detail::require_sizes(dim, width, teacher.modes());
  detail::require_between("init_scale", scale, 0, 1e35);
  const double overlap = std::sqrt(static_cast<double>(width) / static_cast<double>(dim));
  const Index learners = std::min(width, teacher.modes());
  return {std::move(teacher), dim, Vector::Constant(learners, scale * overlap),
          Vector::Constant(width, scale)};
}

SeparatedState SeparatedState::near_teacher(Teacher teacher, Index dim, const Vector& mode_scales) {
  detail::require_mode_values("chi0", mode_scales, teacher.modes());
  const auto width = static_cast<double>(teacher.modes());
  Vector aligned = (width * teacher.strengths()).cwiseSqrt();
  return {std::move(teacher), dim, std::move(aligned), (width * mode_scales).cwiseSqrt()};
}

bool SeparatedState::is_near_teacher() const {
  return width() == modes() && aligned_.cwiseAbs2().isApprox(width() * teacher_.strengths(), 1e-14);
}

FrameState SeparatedState::frame() const {
  detail::require_shape(dim_, width(), modes());
  Matrix factor = Matrix::Zero(modes() + width(), width());
  const std::vector<Index> learned = teacher_.strongest(width());
  for (Index neuron = 0; neuron < aligned_.size(); ++neuron) {
    factor(learned[neuron], neuron) = aligned_[neuron];
  }
  factor.bottomRows(width()).diagonal() = bulk_;
  return {teacher_, dim_, factor};
}

Vector mode_scales(const FrameState& state) {
  const Index modes = state.modes();
  require(state.width() == modes, "width",
          "mode scales need one neuron for each mode, but P = {} and k = {}", state.width(), modes);
  const Vector target = (modes * state.teacher().strengths()).cwiseSqrt();
  const detail::ThinSvd match = detail::thin_svd(state.alignment() * target.asDiagonal());
  require(match.values.size() == modes, "state",
          "has no mode scales: its neurons miss {} of the teacher's directions, or their strengths "
          "span more than 14 decades",
          modes - match.values.size());
  Matrix error = state.factor() * (match.left * match.right.transpose());
  error.diagonal() -= target;
  return error.colwise().squaredNorm() / modes;
}

} // namespace bbpflow
