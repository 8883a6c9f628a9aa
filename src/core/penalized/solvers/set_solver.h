// The group lasso on a quadratic in a working set's own variables.
#pragma once

#include <deque>

#include "core/penalized/solvers/set_newton.h"

namespace honestfit::penalized {

/// Hands the sets that are in the model, or near it, to `SetNewton` in their orthonormal
/// coordinates, and checks the others when that is done.
class SetSolver final : public QuadraticSolver {
 public:
  /// Unless the quadratic `is_the_loss`, it is the model of one step, and need only be solved as
  /// well as it models the loss.
  SetSolver(const Sets& sets, bool is_the_loss, Workspace& workspace, Executor& executor)
      : sets_(sets),
        is_the_loss_(is_the_loss),
        hessian_(workspace.hessian),
        newton_(workspace.factor, executor) {}

  const Vector& beta() const override { return beta_; }
  const Vector& pull() const override { return pull_; }
  const Indices& active() const override;
  void grow(const Variables& variables) override;
  void keep(const Indices& variables) override;
  void restart(const Vector& beta) override;
  void recenter(const Vector& point, const Vector& pull) override;
  bool solve(const Goal& goal) override;

 private:
  /// A solution, by the members' coordinates.
  struct Earlier {
    double lasso;
    Vector z;
  };

  void forget_members();
  void enlist(Index set);
  bool enlist_near(const Goal& goal, double share);
  void extrapolate(double lasso);
  void write_back();

  const Sets& sets_;
  bool is_the_loss_;
  const Matrix<double>& hessian_;
  Variables variables_;
  std::vector<PlacedSet> placed_;
  Vector beta_;
  Vector pull_;
  mutable Indices active_;

  SetNewton newton_;
  /// The set of each of its members, and by set whether it is one.
  Indices members_;
  std::vector<char> is_member_;
  double lasso_ = 0;
  std::deque<Earlier> earlier_;
  Vector scratch_;
};

}  // namespace honestfit::penalized
