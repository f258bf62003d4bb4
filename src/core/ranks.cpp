#include "bbpflow/core/ranks.hpp"

#include "core/module.hpp"
#include "core/mpi/world.hpp"
#include "core/require.hpp"
#include "core/resources.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace bbpflow {
namespace {

template <class Function>
Function* from_module(const char* name) {
  return reinterpret_cast<Function*>(detail::module_function("mpi", name, "mpirun"));
}

/// As Open MPI, MPICH and Slurm announce it. Starting MPI to ask would slow every lone run.
int launched_processes() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) {
      return std::stoi(value);
    }
  }
  return 1;
}

} // namespace

Ranks join_ranks() {
  const int launched = launched_processes();
  if (launched <= 1) {
    return {};
  }
  detail::World world{};
  from_module<decltype(bbpflow_start_mpi)>("bbpflow_start_mpi")(world);
  detail::require(world.size == launched, "mpirun",
                  "started {} processes, but MPI sees {}; use the launcher of the MPI that bbpflow "
                  "was built with",
                  launched, world.size);
  const int share = static_cast<int>(std::thread::hardware_concurrency()) / world.size_on_node;
  return {.number = world.rank,
          .count = world.size,
          .number_on_node = world.rank_on_node,
          .cores = std::clamp(share, 1, detail::thread_count(0))};
}

void leave_ranks(const Ranks& ranks) {
  if (ranks.count > 1) {
    from_module<decltype(bbpflow_end_mpi)>("bbpflow_end_mpi")();
  }
}

} // namespace bbpflow
