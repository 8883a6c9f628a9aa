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
  const Indices& terms(int size) const { return terms_[size]; }

  /// A model of this size matters only if its RSS is below this.
  double ceiling(int size) const { return ceilings_[size]; }

  /// Starts a search that may take `max_work`. If `rate` is 0 it wants the best model of every
  /// size, and otherwise only the one with the least RSS * exp(rate * size).
  void restart(double rate, double max_work) {
    rate_ = rate;
    work_left_ = next_checkpoint_ = max_work;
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

  double work_left() const { return work_left_; }

  void spend(double work) {
    work_left_ -= work;
    if (work_left_ < 0) throw WorkLimit();
    if (next_checkpoint_ - work_left_ < kCheckpointWork) return;
    next_checkpoint_ = work_left_;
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
  double work_left_ = 0;
  double next_checkpoint_ = 0;
};

}  // namespace honestfit::subset
