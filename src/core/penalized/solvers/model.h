// The penalised quadratic model that one step of Newton's method minimises.
#pragma once

#include "core/penalized/solvers/working_set.h"

namespace honestfit::penalized {

/// Its members are the working set's variables. With several responses, where few of a column's are
/// ever used, they are only those that have come near to entering. The others stay at zero.
class Model {
 public:
  Model(WorkingSet& set, Workspace& workspace, Executor& executor)
      : set_(set),
        executor_(executor),
        hessian_(workspace.hessian),
        solver_(set.penalty().solver(workspace, executor)) {
    variables_.responses = set.is_selective() ? 1 : set.responses();
  }

  Index size() const { return length(members_); }

  /// Takes in the variables that `point` calls for, and moves to it. The Hessian is then that at
  /// the point.
  void restart(const Point& point, const Strength& strength, Precision precision);

  /// The minimum of the model that has this point's pull there, with the Hessian as it was.
  Vector step(const Point& from, const Goal& goal, Precision precision);

  /// At that minimum, if every variable is a member.
  const Vector& pull() const { return solver_->pull(); }

  void mark_active(std::vector<char>& marks) const;

  /// Follows `WorkingSet::prune()`.
  void keep(const Indices& variables);

 private:
  void take_in(const Point& point, const Strength& strength);
  void fill_hessian(Index first, Precision precision);
  Vector of_members(const Vector& values) const;

  WorkingSet& set_;
  Executor& executor_;
  Matrix<double>& hessian_;
  std::unique_ptr<QuadraticSolver> solver_;
  Indices members_;
  Variables variables_;
  /// Where the Hessian was computed.
  Vector means_;
};

}  // namespace honestfit::penalized
