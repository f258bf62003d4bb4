#include "core/resources.hpp"

#include "core/require.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace bbpflow::detail {
namespace {

/// The tightest memory limit on this process's control group and its parents, as Slurm sets it.
double control_group_limit() {
  double limit = HUGE_VAL;
  std::ifstream membership("/proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) {
      continue;
    }
    const std::filesystem::path root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (std::filesystem::path group = line.substr(line.find('/') + 1);;
         group = group.parent_path()) {
      double bytes = 0;
      if (std::ifstream(root / group / (unified ? "memory.max" : "memory.limit_in_bytes")) >>
          bytes) {
        limit = std::min(limit, bytes);
      }
      if (group.empty()) {
        break;
      }
    }
  }
  return limit;
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0
             ? CPU_COUNT(&cores)
             : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

} // namespace

double memory_limit() {
  static const double limit = [] {
    rlimit address_space{};
    getrlimit(RLIMIT_AS, &address_space);
    const double physical =
        static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
    return std::min({physical, control_group_limit(), static_cast<double>(address_space.rlim_cur)});
  }();
  return limit;
}

void require_memory(double bytes, std::string_view remedy) {
  require(bytes <= memory_limit(), "memory", "this job needs {:.3g} GB but may use {:.3g} GB; {}",
          bytes / 1e9, memory_limit() / 1e9, remedy);
}

int thread_count(int threads) {
  require_between("threads", threads, 0, 1024);
  return threads == 0 ? usable_cores() : threads;
}

ThreadPlan plan_threads(int threads, Index replicas, double bytes_per_replica) {
  const int total = thread_count(threads);
  const double fitting = std::floor(0.8 * memory_limit() / bytes_per_replica);
  const auto concurrent = static_cast<int>(
      std::clamp<double>(std::min(fitting, static_cast<double>(replicas)), 1, total));
  return {.concurrent_replicas = concurrent, .threads_per_replica = total / concurrent};
}

} // namespace bbpflow::detail
