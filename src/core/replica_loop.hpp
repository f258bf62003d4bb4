#pragma once

#include "bbpflow/core/matrix.hpp"

#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace bbpflow::detail {

/// Adds up the progress of concurrent replicas, and reports it one call at a time.
class SharedProgress {
public:
  SharedProgress(std::function<void(double)> report, double total)
      : report_(std::move(report)), total_(total) {}

  void add(double work) {
    if (report_ && total_ > 0) {
      const std::scoped_lock lock(mutex_);
      done_ += work;
      report_(std::min(1.0, done_ / total_));
    }
  }

private:
  std::function<void(double)> report_;
  double total_;
  double done_ = 0;
  std::mutex mutex_;
};

/// Runs `work(replica)` on several threads, and hands each result to `collect` in replica order,
/// so that sums do not depend on timing. The first exception stops the loop and is rethrown.
template <class Work, class Collect>
void for_each_replica(Index replicas, int threads, Work work, Collect collect) {
  std::atomic<Index> next = 0;
  std::mutex mutex;
  std::map<Index, std::invoke_result_t<Work, Index>> waiting;
  Index collected = 0;
  std::exception_ptr failure;

  const auto worker = [&] {
    try {
      for (Index replica = next++; replica < replicas; replica = next++) {
        auto result = work(replica);
        const std::scoped_lock lock(mutex);
        waiting.emplace(replica, std::move(result));
        for (; waiting.contains(collected); ++collected) {
          collect(std::move(waiting.extract(collected).mapped()));
        }
      }
    } catch (...) {
      const std::scoped_lock lock(mutex);
      next = replicas;
      failure = failure ? failure : std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (int thread = 1; thread < threads; ++thread) {
      helpers.emplace_back(worker);
    }
    worker();
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

} // namespace bbpflow::detail
