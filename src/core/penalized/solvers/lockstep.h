// Proximal Newton's method at many penalties at once, for working sets too large for a Hessian.
#pragma once

#include <deque>
#include <functional>

#include "core/penalized/solvers/conjugate.h"

namespace honestfit::penalized {

/// Conjugate gradients spend their time fetching the block's entries, and one fetch serves a
/// problem in every lane. So a window moves down the path: each step improves all of its penalties,
/// the first ones leave as they are solved, and new ones join from the trend of the last.
class Lockstep {
 public:
  /// Starts from the last of the `earlier` solutions. If it `screens`, the working set gains and
  /// loses columns, and points held elsewhere no longer match it.
  Lockstep(WorkingSet& set, bool screens, const std::vector<Solved>& earlier, Executor& executor);

  /// The penalties decrease, from the last accepted. Returns false at one that it cannot solve, or
  /// once a step needs more iterations than `patience()`, if given, allows.
  bool run(const std::vector<Goal>& goals, const Accept& accept,
           const std::function<std::optional<int>()>& patience);

 private:
  struct Attempt {
    Goal goal;
    Point point;
    /// In multiples of the tolerance.
    double violation = 0;
    int steps = 0;
    bool is_screened = false;
  };

  std::vector<Point*> points(Index first = 0);
  Indices unsolved() const;
  void measure(Attempt& attempt) const;
  void extend(const Goal* next, Index available);
  void revise_columns();
  Vector nearness(const Indices& columns, const std::vector<const Attempt*>& attempts);
  Index search_lines(const Indices& open, std::vector<Vector> betas);

  WorkingSet& set_;
  bool screens_;
  Executor& executor_;
  Index width_;
  /// The first `accepted_` are kept only for their trend.
  std::deque<Attempt> window_;
  Index accepted_;
  Indices watch_;
  std::optional<LaneColumns> columns_;
};

}  // namespace honestfit::penalized
