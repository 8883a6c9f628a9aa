// An exact solver for the elastic net on a quadratic: b'Hb / 2 - c'b + penalty.
#pragma once

#include "core/penalized/penalty/limits.h"

namespace honestfit::penalized {

/// Solves the linear system of the non-zero coefficients, stepping only as far as their signs
/// hold, and then admits the variables that violate optimality. Its cost does not depend on
/// correlation, and each solve starts from the last.
class ActiveSetSolver final : public QuadraticSolver {
 public:
  /// Any `limits` must outlive it, and may change between solves. A variable that reaches one
  /// leaves the active set, as one that reaches zero does.
  ActiveSetSolver(Workspace& workspace, Executor& executor, const Limits* limits = nullptr)
      : executor_(executor),
        hessian_(workspace.hessian),
        limits_(limits),
        factor_(workspace.factor) {
    factor_.clear();
  }

  const Vector& beta() const override { return beta_; }
  const Vector& pull() const override { return pull_; }
  const Indices& active() const override;
  void grow(const Variables& variables) override;
  void keep(const Indices& variables) override;
  void restart(const Vector& beta) override;
  void recenter(const Vector& point, const Vector& pull) override;
  bool solve(const Goal& goal) override;

 private:
  Index size() const { return length(beta_); }
  void hold_to_limits();
  void deactivate(Index position);
  bool follow_segment(const Strength& strength);
  bool is_within(const Vector& residual, const Tolerance& tolerance) const;
  bool settle(const Tolerance& tolerance);
  void refactor(double ridge_share);
  Index append(const Indices& variables, Index forced);
  void find_direction(const Tolerance* tolerance);
  void descend(const Tolerance* tolerance);
  void subtract_hessian_times(const Indices& variables, const Vector& change);
  void update_pull();
  bool admit_violators(const Tolerance& tolerance);
  double lasso(Index variable) const { return scales_[variable].lasso(strength_); }
  /// The pull at which an active variable is optimal.
  double owed(Index variable) const {
    return scales_[variable].ridge(strength_) * beta_[variable] + lasso(variable) * sign_[variable];
  }

  Executor& executor_;
  const Matrix<double>& hessian_;
  std::vector<VariableScale> scales_;
  Vector beta_;
  Vector pull_;
  /// The sign that an active variable must keep, and 0 for an inactive one.
  Vector sign_;
  Strength strength_;

  // Only with limits: by variable its column and its range, and those that are active or held.
  const Limits* limits_;
  Indices columns_;
  std::vector<Range> ranges_;
  mutable Indices in_use_;

  // The factor is of H + ridge on the active set, for a ridge that may be out of date. It then
  // preconditions conjugate gradients, until their cost adds up to that of a new factor.
  UpdatedCholesky& factor_;
  Indices active_;
  Strength factored_;
  Index stale_iterations_ = 0;
  bool needs_factor_ = false;

  // The last solve's change of the lasso penalty if it left the active set alone, or else 0; and
  // then what it did to the coefficients and to the pull.
  double segment_ = 0;
  bool is_solved_ = false;
  Vector beta_slope_;
  Vector pull_slope_;

  // By active position: how far the optimality conditions are from holding, the step that mends
  // that, and what the step would leave.
  Vector residual_;
  Vector direction_;
  Vector left_;
  // By variable: the move since `pull_` was last right. `moved_` lists where it is not zero.
  Vector change_;
  Indices moved_;

  std::vector<const double*> pointers_;
  Vector values_;
  Indices chosen_;
};

}  // namespace honestfit::penalized
