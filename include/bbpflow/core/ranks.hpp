// The processes that mpirun or srun started together. For programs that do not use MPI themselves.
#pragma once

namespace bbpflow {

struct Ranks {
  int number = 0; ///< of this process, from 0
  int count = 1;
  int number_on_node = 0;
  int cores = 0; ///< its share of the node's, or zero for all
};

/// Starts MPI if a launcher started several processes. Call it once.
[[nodiscard]] Ranks join_ranks();

/// Waits for the other ranks and ends MPI. If a rank exits without it, the launcher stops them all.
void leave_ranks(const Ranks& ranks);

} // namespace bbpflow
