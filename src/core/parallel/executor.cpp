#include "core/parallel/executor.h"

#include <algorithm>
#include <exception>
#include <future>
#include <mutex>
#include <utility>

namespace honestfit {
namespace {

// Starting and joining a thread takes about as long as this many operations.
constexpr double kCostOfThread = 2e6;
constexpr std::chrono::milliseconds kPollInterval{50};

struct Cancelled : std::exception {};

}  // namespace

Executor::Executor(int threads, Poll poll)
    : threads_(std::max(threads, 1)), poll_(std::move(poll)) {}

void Executor::checkpoint() {
  if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled();
  if (!poll_ || std::this_thread::get_id() != owner_) return;
  const Clock::time_point now = Clock::now();
  if (now - last_poll_ < kPollInterval) return;
  last_poll_ = now;
  const auto expected = static_cast<double>(std::max<Index>(expected_, 1));
  poll_(std::min(1.0, static_cast<double>(done_) / expected));
}

void Executor::for_each(Index count, double cost, const Task& task) {
  const auto workers = static_cast<int>(std::min<Index>(threads_, count));
  if (workers > 1 && cost >= kCostOfThread && !busy_.exchange(true)) {
    run_on_threads(count, workers, task);
    return;
  }
  for (Index i = 0; i < count; ++i) {
    checkpoint();
    task(i, 0);
  }
}

void Executor::run_on_threads(Index count, int workers, const Task& task) {
  std::atomic<Index> next{0};
  std::mutex mutex;
  std::exception_ptr failure;
  const auto guarded = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      const std::lock_guard<std::mutex> lock(mutex);
      if (!failure) failure = std::current_exception();
      cancelled_ = true;
    }
  };
  const auto work = [&](int worker) {
    guarded([&] {
      for (Index i = next++; i < count; i = next++) {
        checkpoint();
        task(i, worker);
      }
    });
  };

  std::vector<std::future<void>> others;
  guarded([&] {
    for (int worker = 1; worker < workers; ++worker) {
      others.push_back(std::async(std::launch::async, work, worker));
    }
  });
  work(0);
  for (const std::future<void>& other : others) {
    while (other.wait_for(kPollInterval) != std::future_status::ready) {
      guarded([&] { checkpoint(); });
    }
  }
  others.clear();
  cancelled_ = false;
  busy_ = false;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace honestfit
