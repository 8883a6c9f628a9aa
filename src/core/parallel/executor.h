// Threads, interruption and progress for one call into the core.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "core/types.h"

namespace honestfit {

/// Runs tasks on threads that are joined before `for_each()` returns, so a fork is always safe.
class Executor {
 public:
  /// Called on the constructing thread only, about 20 times a second, with the share of the work
  /// that is done. It stops the work by throwing.
  using Poll = std::function<void(double)>;
  /// `worker` is below `threads()` and is never in use twice at once: it indexes scratch space.
  using Task = std::function<void(Index task, int worker)>;

  explicit Executor(int threads = 1, Poll poll = {});

  int threads() const { return threads_; }

  /// Runs `task` for 0, ..., count - 1 and rethrows the first failure. `cost` is the rough number
  /// of operations in all tasks together: small jobs, and nested calls, stay on the calling thread
  /// as worker 0.
  void for_each(Index count, double cost, const Task& task);

  /// Long loops call this, from any thread, at least every 100 ms. It costs one clock reading, and
  /// throws once the work is cancelled.
  void checkpoint();

  /// Progress, in units of the caller's choosing. Both are safe from any thread.
  void expect(Index units) { expected_ += units; }
  void advance(Index units = 1) { done_ += units; }

 private:
  using Clock = std::chrono::steady_clock;

  void run_on_threads(Index count, int workers, const Task& task);

  int threads_;
  Poll poll_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point last_poll_ = Clock::now();
  std::atomic<bool> busy_{false};
  std::atomic<bool> cancelled_{false};
  std::atomic<Index> expected_{0};
  std::atomic<Index> done_{0};
};

}  // namespace honestfit
