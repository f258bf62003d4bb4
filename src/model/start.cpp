#include "bbpflow/model/start.hpp"

#include "core/backend.hpp"
#include "core/random.hpp"
#include "model/shape.hpp"

namespace bbpflow {

FrameState RandomStart::draw(std::uint64_t seed, Index replica) const {
  const Index modes = teacher.modes();
  detail::require_shape(dim, width, modes);
  detail::require_between("init_scale", scale, 0, 1e35);
  detail::require_workable_size(scale / std::sqrt(teacher.strengths().maxCoeff()), "init_scale");
  detail::require_between("replica", replica, 0, detail::most_replicas - 1);

  const auto backend = detail::make_cpu_backend<double>();
  const auto factor = backend->allocate(detail::frame_rows(dim, width, modes), width);
  const auto number = static_cast<std::uint32_t>(replica);
  backend->fill_normal(factor.row_range(0, modes), {seed, number, detail::Purpose::start_overlap},
                       {});
  backend->fill_bartlett(factor.row_range(modes, factor.rows - modes),
                         {seed, number, detail::Purpose::start_bulk}, dim - modes);
  return {teacher, dim, scale / std::sqrt(dim) * backend->download(factor)};
}

FrameState Start::state(std::uint64_t seed, Index replica) const {
  return is_random() ? std::get<RandomStart>(source_).draw(seed, replica)
                     : std::get<FrameState>(source_);
}

} // namespace bbpflow
