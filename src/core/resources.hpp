// What this process may use, and how replicas share it.
#pragma once

#include "bbpflow/core/matrix.hpp"

#include <string_view>

namespace bbpflow::detail {

/// Bytes of memory: the machine's, or less under a control group or an address-space limit.
double memory_limit();

/// Refuses a job that needs more than memory_limit(). `remedy` names what to reduce.
void require_memory(double bytes, std::string_view remedy);

/// The threads asked for, where zero means all cores.
int thread_count(int threads);

struct ThreadPlan {
  int concurrent_replicas = 1;
  int threads_per_replica = 1;
};

/// Prefers whole replicas to a thread, as far as memory allows.
ThreadPlan plan_threads(int threads, Index replicas, double bytes_per_replica);

} // namespace bbpflow::detail
