// Proximal Newton's method on a working set, at one penalty after another.
#pragma once

#include <deque>

#include "core/penalized/solvers/model.h"

namespace honestfit::penalized {

/// A step minimises a quadratic model exactly. The model's Hessian is kept for as long as that is
/// cheaper than a new one, and Anderson's mixing of the last steps makes up for its age. Only the
/// gradient decides when to stop, so the solution does not depend on any of this.
class Newton {
 public:
  Newton(WorkingSet& set, Workspace& workspace, Executor& executor)
      : set_(set),
        executor_(executor),
        may_be_rough_(set.block().gains_from_rough() && set.penalty().bears_rough_pulls()),
        model_(set, workspace, executor) {}

  const Point& point() const { return current_; }

  Index model_size() const { return model_.size(); }

  /// That of the last `solve()`, in multiples of its tolerance.
  double violation() const { return violation_; }

  /// Moves to these coefficients and forgets the path so far.
  void start_at(const Vector& beta);

  void admit(const Indices& columns) { set_.admit(columns, points()); }

  /// Lets go of columns that are at zero and far from entering.
  void prune(const Strength& strength);

  /// Reaches the optimum over the working set, or returns false. After admitting more columns it
  /// may be called again with the same penalty.
  bool solve(const Goal& goal);

  /// The last solutions, ending with the present point.
  std::vector<Solved> trail() const;

 private:
  struct Step {
    Vector target;
    Vector move;
  };

  std::vector<Point*> points();
  void refresh_hessian(const Strength& strength);
  void extrapolate(double lambda, Point& guess) const;
  void first_trial(const Goal& goal, double lambda);
  void mix_steps(const Strength& strength);
  bool iterate(const Goal& goal, int most_steps);
  void evaluate_by_model();
  bool accept_trial(const Strength& strength, bool may_shorten);

  WorkingSet& set_;
  Executor& executor_;
  Point current_;
  Point trial_;
  double violation_ = 0;
  /// The penalty that `current_` solves, as one number, and the solutions before it.
  double lambda_ = -1;
  std::deque<Solved> earlier_;

  bool may_be_rough_;
  Precision precision_ = Precision::exact;

  Model model_;
  bool has_jumped_ = false;
  /// Whether the Hessian is that at `current_`.
  bool hessian_is_fresh_ = false;
  /// The time spent, since the Hessian was computed, on steps past each penalty's first.
  double regret_ = 0;
  std::deque<Step> steps_;
};

}  // namespace honestfit::penalized
