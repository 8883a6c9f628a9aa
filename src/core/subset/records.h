// The best model found so far at each size, and the work spent in finding it.
#pragma once

#include "core/subset/problem.h"

namespace honestfit::subset {

class Records {
 public:
  Records(int max_size, Executor& executor)
      : rss_(max_size + 1, INFINITY), ceilings_(rss_), terms_(max_size + 1), executor_(executor) {}

  int max_size() const { return static_cast<int>(rss_.size()) - 1; }
  bool has(int size) const { return std::isfinite(rss_[size]); }
  double rss(int size) const { return rss_[size]; }
  const Indices& terms(int size) const { return terms_[size]; }

  /// A model of this size matters only if its RSS is below this.
  double ceiling(int size) const { return ceilings_[size]; }

  /// Starts a search that may take `max_work`. If `rate` is 0 it wants the best model of every
  /// size, and otherwise only the one with the least RSS * exp(rate * size).
  void restart(double rate, double max_work) {
    rate_ = rate;
    max_work_ = max_work;
    work_done_ = last_checkpoint_ = 0;
    for (int size = 0; size <= max_size(); ++size) ceilings_[size] = rss_[size] * kMargin;
    for (int size = 0; size <= max_size(); ++size) lower_ceilings(size);
  }

  /// `list_terms()` is called only for a new record.
  template <class ListTerms>
  void offer(int size, double rss, ListTerms list_terms) {
    if (size > max_size() || !(rss < rss_[size] * kMargin)) return;
    rss_[size] = rss;
    terms_[size] = list_terms();
    lower_ceilings(size);
  }

  void absorb(const Records& other) {
    for (int size = 0; size <= max_size(); ++size) {
      offer(size, other.rss_[size], [&] { return other.terms_[size]; });
    }
  }

  double work_done() const { return work_done_; }

  void spend(double work) {
    work_done_ += work;
    if (work_done_ > max_work_) throw WorkLimit();
    if (work_done_ - last_checkpoint_ < kCheckpointWork) return;
    last_checkpoint_ = work_done_;
    executor_.checkpoint();
  }

 private:
  // A model must win by more than rounding, or tied models would all be searched.
  static constexpr double kMargin = 1 - 1e-11;
  static constexpr double kCheckpointWork = 1e6;

  void lower_ceilings(int size) {
    ceilings_[size] = std::min(ceilings_[size], rss_[size] * kMargin);
    for (int other = 0; rate_ > 0 && other <= max_size(); ++other) {
      const double tied = rss_[size] * std::exp(rate_ * (size - other));
      ceilings_[other] = std::min(ceilings_[other], tied * kMargin);
    }
  }

  Vector rss_;
  Vector ceilings_;
  std::vector<Indices> terms_;
  Executor& executor_;
  double rate_ = 0;
  double max_work_ = 0;
  double work_done_ = 0;
  double last_checkpoint_ = 0;
};

}  // namespace honestfit::subset
