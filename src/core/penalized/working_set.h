// One training set's loss, as a function of the coefficients of the columns admitted so far.
#pragma once

#include <functional>
#include <optional>

#include "core/loss/loss.h"
#include "core/penalized/predictors.h"

namespace honestfit::penalized {

/// The most variables that a Hessian is held for.
constexpr Index kLargestHessian = 4000;

/// Coefficients, and what the loss gives there. A variable is position * responses +
/// response, and the intercept, if there is one, is the unpenalised column at position 0.
struct Point {
  Vector beta;
  /// Minus the gradient of half the mean deviance.
  Vector pull;
  /// By row and response. The link lacks the offset.
  Vector link;
  Vector means;
  Vector residual;
  double deviance = 0;
  /// How far shortcuts may have taken `pull` from the exact one.
  double pull_error = 0;
};

/// The solution at the penalty whose total is `lambda`.
struct Solved {
  double lambda;
  Point point;
};

/// Moves the coefficients of `trial` halfway back to those of `from`.
inline void halve_step(const Point& from, Point& trial) {
  for (Index j = 0; j < length(from.beta); ++j) trial.beta[j] = (trial.beta[j] + from.beta[j]) / 2;
}

class WorkingSet {
 public:
  WorkingSet(const Predictors& predictors, const Problem& problem, Indices rows);

  const Indices& rows() const { return rows_; }
  const loss::Loss& loss() const { return *loss_; }
  const Block& block() const { return *block_; }
  int responses() const { return loss_->responses(); }
  Index positions() const { return length(columns_); }
  Index variables() const { return length(scales_); }
  const std::vector<VariableScale>& scales() const { return scales_; }

  /// Whether a product with the Hessian would cost no more than a few with the block.
  bool affords_hessian() const;

  /// Whether a column is neither admitted nor known to be unable to enter.
  bool is_outside(int column) const { return position_[column] == kOutside; }
  Indices outside_among(const Indices& columns) const;
  Indices outside() const;

  /// Admits those of `columns` that are outside and can enter, at zero in each of `points`.
  void admit(const Indices& columns, const std::vector<Point*>& points);

  /// Lets go of the columns with no variable that is non-zero in one of `points` or `needed`, if
  /// there are enough of them to matter. Returns the variables that stay, if it did.
  std::optional<Indices> prune(const std::vector<Point*>& points,
                               const std::function<bool(int variable)>& needed);

  /// Whether a variable's pull is so near its penalty that it may soon enter.
  bool is_near(int variable, const Point& point, const Penalty& penalty) const {
    return std::abs(point.pull[variable]) >= 0.85 * scales_[variable].lasso(penalty);
  }

  /// out = the block times `beta`, by row and response.
  void multiply(const Vector& beta, Vector& out, Precision precision = Precision::exact) const;

  /// out = the block's transpose times `by_row`, by variable.
  void cross(const Vector& by_row, Vector& out, Precision precision = Precision::exact) const;

  /// The Hessian's entries for positions 0:last against first:last, where the loss joins rows.
  Vector joined_curvature(const Vector& means, Index first, Index last, Precision precision) const;

  /// Fills in a point from its coefficients.
  void evaluate(Point& point);

  /// Fills in all but the pull.
  void evaluate_rows(Point& point);

  /// Fills in several, which share the passes over the block. Their links are left empty.
  void evaluate(const std::vector<Point*>& points);

  /// Fills in a point from rough products with the change from `near`. Their error is relative to
  /// that change, so it is slight beside what the change does to the pull.
  void evaluate(Point& point, const Point& near);

  /// Whether the objective at `trial` is no higher than at `before`, but for rounding.
  bool improves(const Point& trial, const Point& before, const Penalty& penalty,
                Precision precision = Precision::exact) const;

  /// The largest violation of optimality from variable `first` on, in multiples of its tolerance.
  double worst_violation(const Point& point, const Goal& goal, Index first = 0) const;

  /// The smallest violation that any variable is allowed.
  double strictest(const Tolerance& tolerance) const;

  Solution solution(const Vector& beta, double deviance) const;

  /// The columns that a solution uses, and its coefficients here once they are admitted.
  Indices columns_of(const Solution& solution) const;
  Vector beta_of(const Solution& solution) const;

 private:
  static constexpr int kOutside = -1;
  static constexpr int kUnable = -2;
  static constexpr int kIntercept = -1;

  Indices keep(const Indices& positions, const std::vector<Point*>& points);
  double rounding_growth(const Point& point) const;
  double objective(const Point& point, const Penalty& penalty) const;
  void spread(const double* products, Index first, Vector& out) const;
  std::vector<std::vector<Point*>> groups_of(const std::vector<Point*>& points) const;
  void evaluate_group(const std::vector<Point*>& points);
  void find_pulls(const std::vector<Point*>& points, Index first);

  const Problem& problem_;
  Indices rows_;
  std::unique_ptr<loss::Loss> loss_;
  std::unique_ptr<Block> block_;
  Indices position_;
  Indices columns_;
  std::vector<ColumnScale> column_scales_;
  std::vector<VariableScale> scales_;
  Vector change_;
};

}  // namespace honestfit::penalized
