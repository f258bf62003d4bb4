#pragma once

#include <boost/align/aligned_allocator.hpp>

#include <vector>

namespace bbpflow::detail {

/// Host memory that starts on a cache line, so that vectorised sums over it have one order.
template <class Scalar>
using AlignedVector = std::vector<Scalar, boost::alignment::aligned_allocator<Scalar, 64>>;

} // namespace bbpflow::detail
