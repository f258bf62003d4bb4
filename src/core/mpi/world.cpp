#include "core/mpi/world.hpp"

#include <mpi.h>

void bbpflow_start_mpi(bbpflow::detail::World& world) {
  int granted = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
  MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world.size);
  MPI_Comm node{};
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, world.rank, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &world.rank_on_node);
  MPI_Comm_size(node, &world.size_on_node);
  MPI_Comm_free(&node);
}

void bbpflow_end_mpi() {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
