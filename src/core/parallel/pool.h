// Large buffers that pass from one task to the next, as fresh pages can take a fifth of its time.
#pragma once

#include <list>
#include <mutex>

namespace honestfit {

/// Holds as many objects as have been in use at once. Safe from any thread.
template <class T>
class Pool {
 public:
  /// A new object or one that an earlier lease left, until this one ends.
  class Lease {
   public:
    explicit Lease(Pool& pool) : pool_(pool) {
      const std::lock_guard<std::mutex> lock(pool.mutex_);
      if (pool.spare_.empty()) pool.spare_.emplace_back();
      held_.splice(held_.end(), pool.spare_, pool.spare_.begin());
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
      const std::lock_guard<std::mutex> lock(pool_.mutex_);
      pool_.spare_.splice(pool_.spare_.begin(), held_);
    }

    T& operator*() { return held_.front(); }
    T* operator->() { return &held_.front(); }

   private:
    Pool& pool_;
    /// A list of one, so that giving it back cannot fail.
    std::list<T> held_;
  };

 private:
  std::mutex mutex_;
  std::list<T> spare_;
};

}  // namespace honestfit
