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

/// The simplest crew: it calls a worker on each of `count` threads, and rethrows the first
/// exception.
struct Threads {
  int count = 1;

  void operator()(const std::function<void()>& worker) const {
    std::once_flag first;
    std::exception_ptr failure;
    const auto guarded = [&] {
      try {
        worker();
      } catch (...) {
        std::call_once(first, [&] { failure = std::current_exception(); });
      }
    };
    {
      std::vector<std::jthread> helpers;
      for (int thread = 1; thread < count; ++thread) {
        helpers.emplace_back(guarded);
      }
      guarded();
    }
    if (failure) {
      std::rethrow_exception(failure);
    }
  }
};

/// Shares the calls `work(job, tools...)` among a crew's workers, each with what the crew lends it.
/// After an exception no job begins.
template <class Crew, class Work>
void for_each_job(Index jobs, const Crew& crew, const Work& work) {
  std::atomic<Index> next = 0;
  crew([&](const auto&... tools) {
    try {
      for (Index job = next++; job < jobs; job = next++) {
        work(job, tools...);
      }
    } catch (...) {
      next = jobs;
      throw;
    }
  });
}

/// Also hands each result to `collect`, in replica order, so that sums do not depend on timing.
template <class Crew, class Work, class Collect>
void for_each_replica(Index replicas, const Crew& crew, const Work& work, const Collect& collect) {
  std::mutex mutex;
  std::map<Index, std::function<void()>> waiting;
  Index collected = 0;
  for_each_job(replicas, crew, [&](Index replica, const auto&... tools) {
    auto hand_over = [&, result = work(replica, tools...)]() mutable {
      collect(std::move(result));
    };
    const std::scoped_lock lock(mutex);
    waiting.emplace(replica, std::move(hand_over));
    for (; waiting.contains(collected); ++collected) {
      waiting.extract(collected).mapped()();
    }
  });
}

} // namespace bbpflow::detail
