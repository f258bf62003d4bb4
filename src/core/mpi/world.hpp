// What the MPI module exports. MPI's default error handler ends the job on any failure.
#pragma once

namespace bbpflow::detail {

struct World {
  int rank, size;
  int rank_on_node, size_on_node;
};

} // namespace bbpflow::detail

extern "C" {
void bbpflow_start_mpi(bbpflow::detail::World& world);
void bbpflow_end_mpi();
}
