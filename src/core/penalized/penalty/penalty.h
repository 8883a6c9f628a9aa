// All that the solvers know about a penalty. To add one, derive from `Penalty` in a file of its own
// and define a `PenaltyKind` there.
#pragma once

#include <string_view>

#include "core/linalg/cholesky.h"
#include "core/parallel/executor.h"
#include "core/penalized/storage/predictors.h"

namespace honestfit::penalized {

class Engine;
struct Rows;

/// The variables that a solver is working with. One is position * responses + response.
struct Variables {
  static constexpr int kIntercept = -1;

  Index size() const { return length(scales); }

  int responses = 1;
  /// By position: a column of the predictors, or the intercept.
  Indices columns;
  /// By variable.
  std::vector<VariableScale> scales;
};

/// Memory that passes from one quadratic solver to the next.
struct Workspace {
  /// Both triangles, in the leading block. The solver's caller fills it in.
  Matrix<double> hessian;
  UpdatedCholesky factor;
};

/// Minimises b'Hb / 2 - c'b + penalty, each time from its last solution.
class QuadraticSolver {
 public:
  virtual ~QuadraticSolver() = default;

  virtual const Vector& beta() const = 0;
  /// c - Hb.
  virtual const Vector& pull() const = 0;
  /// The variables that are not at zero.
  virtual const Indices& active() const = 0;

  /// Adds at zero those of `variables` that follow its own.
  virtual void grow(const Variables& variables) = 0;

  /// Keeps only these, which ascend and include every active one. The caller compacts H.
  virtual void keep(const Indices& variables) = 0;

  /// Moves to `beta`, and forgets what it knew of H. Then c is undefined until `recenter()`.
  virtual void restart(const Vector& beta) = 0;

  /// Sets c, so that the pull at `point` is `pull`.
  virtual void recenter(const Vector& point, const Vector& pull) = 0;

  /// Returns false if rounding kept it from the tolerance.
  virtual bool solve(const Goal& goal) = 0;
};

/// The penalty of one training set. A pull is minus the gradient of half the mean deviance.
class Penalty {
 public:
  explicit Penalty(Vector factors) : factors_(std::move(factors)) {}
  virtual ~Penalty() = default;

  /// By column. Zero is never penalised, and infinity never enters.
  const Vector& factors() const { return factors_; }

  /// Whether it is the sum of lasso |b| + ridge b^2 / 2, as `VariableScale` weighs them. The
  /// solvers that need no Hessian know only that form.
  virtual bool is_elastic_net() const { return false; }

  /// These columns, and any that must be in a working set with them.
  virtual Indices with_companions(Indices columns) const { return columns; }

  /// Whether it magnifies the error of a pull so little that single precision can serve.
  virtual bool bears_rough_pulls() const { return true; }

  /// Infinite where the coefficients are not allowed.
  virtual double value(const Variables& variables, const Vector& beta,
                       const Strength& strength) const = 0;

  /// The largest violation of optimality from variable `first` on, in multiples of its tolerance.
  virtual double violation(const Variables& variables, const Vector& beta, const Vector& pull,
                           const Goal& goal, Index first) const = 0;

  /// Whether it has no corner or limit between two points.
  virtual bool is_smooth_between(const Variables& variables, const Vector& from, const Vector& to,
                                 const Strength& strength) const = 0;

  /// By variable, the lasso strength below which this pull moves it from zero: infinite if it is
  /// not penalised.
  virtual Vector entries(const Variables& variables, const Vector& pull) const = 0;

  /// For each of `columns` (rows of the result) and each residual, a lasso strength above which the
  /// column surely stays at zero. Columns that enter together must have the same bound.
  virtual Matrix<double> entry_bounds(const Screen& screen, const Indices& columns,
                                      const std::vector<const Vector*>& residuals,
                                      int responses) const = 0;

  /// The arguments must outlive the result.
  virtual std::unique_ptr<QuadraticSolver> solver(Workspace& workspace,
                                                  Executor& executor) const = 0;

 private:
  Vector factors_;
};

/// What a penalty may learn from. `engine.solver(fold, ...)` fits a pilot to these rows alone.
struct TrainingSet {
  const Problem& problem;
  const Engine& engine;
  Index fold;
  Executor& executor;
};

/// One of the problem's `penalty_settings`, which must have a number for each column.
const Vector& setting_by_column(const Problem& problem, const std::string& name);

/// Defining a constant of this type registers a penalty.
class PenaltyKind {
 public:
  using Make = std::unique_ptr<Penalty> (*)(const TrainingSet&);

  PenaltyKind(std::string_view name, Make make) noexcept;

  /// The penalty that the problem names.
  static std::unique_ptr<Penalty> make(const TrainingSet& training);

 private:
  std::string_view name_;
  Make make_;
  const PenaltyKind* next_;
};

}  // namespace honestfit::penalized
