// An exact solver for the elastic net on a quadratic: b'Hb / 2 - c'b + penalty.
#pragma once

#include "core/linalg/cholesky.h"
#include "core/parallel/executor.h"
#include "core/penalized/problem.h"

namespace honestfit::penalized {

/// Solves the linear system of the non-zero coefficients, stepping only as far as their signs
/// hold, and then admits the variables that violate optimality. Its cost does not depend on
/// correlation, and each solve starts from the last.
class ActiveSetSolver {
 public:
  /// A `spare` factor, from `release_factor()`, lends its memory.
  explicit ActiveSetSolver(Executor& executor, UpdatedCholesky spare = {})
      : executor_(executor), factor_(std::move(spare)) {
    factor_.clear();
  }

  UpdatedCholesky release_factor() { return std::move(factor_); }

  Index size() const { return length(beta_); }
  const Vector& beta() const { return beta_; }
  /// c - Hb.
  const Vector& pull() const { return pull_; }
  const Indices& active() const { return active_; }
  bool is_active(Index variable) const { return sign_[variable] != 0; }

  /// Both triangles, in the leading block. After changing entries that are in use, `restart()`.
  Matrix<double>& hessian() { return hessian_; }

  /// Adds variables at zero, up to as many as `scales` has. The caller fills in their Hessian.
  void grow(const std::vector<VariableScale>& scales);

  /// Keeps only these variables, which must include every active one.
  void keep(const Indices& variables);

  /// Moves to `beta`. The linear term is undefined until `recenter()`.
  void restart(const Vector& beta);

  /// Sets c, so that the pull at `point` is `pull`. Coefficients move to it if their signs agree.
  void recenter(const Vector& point, const Vector& pull);

  /// Returns false if rounding kept it from the tolerance.
  bool solve(const Penalty& penalty, const Tolerance& tolerance);

 private:
  bool follow_segment(const Penalty& penalty);
  bool has_converged(const Tolerance& tolerance) const;
  bool settle(const Tolerance& tolerance);
  void refactor();
  Index append(const Indices& variables, Index forced);
  void find_direction();
  void descend();
  void subtract_hessian_times(const Indices& variables, const Vector& change);
  void update_pull();
  bool admit_violators(const Tolerance& tolerance);
  double lasso(Index variable) const { return scales_[variable].lasso(penalty_); }
  /// The pull at which an active variable is optimal.
  double owed(Index variable) const {
    return scales_[variable].ridge(penalty_) * beta_[variable] + lasso(variable) * sign_[variable];
  }

  Executor& executor_;
  Matrix<double> hessian_;
  std::vector<VariableScale> scales_;
  Vector beta_;
  Vector pull_;
  /// The sign that an active variable must keep, and 0 for an inactive one.
  Vector sign_;
  Penalty penalty_;

  // The factor is of H + ridge on the active set, for a ridge that may be out of date. It then
  // preconditions conjugate gradients, until their cost adds up to that of a new factor.
  UpdatedCholesky factor_;
  Indices active_;
  Penalty factored_;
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

  Matrix<double> block_;
  std::vector<const double*> pointers_;
  Vector values_;
  Indices chosen_;
};

}  // namespace honestfit::penalized
