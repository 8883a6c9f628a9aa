// One training set's loss, as a function of the coefficients of the columns admitted so far.
#pragma once

#include "core/loss/loss.h"
#include "core/penalized/penalty/penalty.h"

namespace honestfit::penalized {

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

/// Receives the solution of each goal in turn and its violation, and returns whether to go on.
using Accept = std::function<bool(const Point&, double)>;

/// Moves the coefficients of `trial` halfway back to those of `from`.
inline void halve_step(const Point& from, Point& trial) {
  for (Index j = 0; j < length(from.beta); ++j) trial.beta[j] = (trial.beta[j] + from.beta[j]) / 2;
}

class WorkingSet {
 public:
  WorkingSet(const Predictors& predictors, const Problem& problem, const Penalty& penalty,
             Indices rows);

  const Indices& rows() const { return rows_; }
  const loss::Loss& loss() const { return *loss_; }
  const Block& block() const { return *block_; }
  int responses() const { return loss_->responses(); }
  Index positions() const { return length(variables_.columns); }
  Index size() const { return variables_.size(); }
  const Variables& variables() const { return variables_; }
  const std::vector<VariableScale>& scales() const { return variables_.scales; }
  const Penalty& penalty() const { return penalty_; }
  const Problem& problem() const { return problem_; }
  const Predictors& predictors() const { return predictors_; }

  /// Whether a solver should choose among each column's variables.
  bool is_selective() const { return responses() > 1 && penalty_.is_elastic_net(); }

  /// Whether a column is neither admitted nor known to be unable to enter.
  bool is_outside(int column) const { return position_[column] == kOutside; }
  Indices outside_among(const Indices& columns) const;
  Indices outside() const;

  /// Admits those of `columns` that are outside and can enter, at zero in each of `points`.
  void admit(const Indices& columns, const std::vector<Point*>& points);

  /// `Penalty::entry_bounds()` of these columns.
  Matrix<double> entry_bounds(const Indices& columns, const std::vector<const Vector*>& residuals);

  /// Marks the variables that are in use, or whose pull is so near their penalty that they soon may
  /// be.
  void mark_near(const Point& point, const Strength& strength, std::vector<char>& marks) const;

  /// Lets go of the columns with no variable that is marked or non-zero in one of `points`, if
  /// there are enough of them to matter. Returns the variables that stay, if it did.
  std::optional<Indices> prune(const std::vector<Point*>& points, const std::vector<char>& marks);

  /// out = the block times `beta`, by row and response.
  void multiply(const Vector& beta, Vector& out, Precision precision = Precision::exact) const;

  /// out = the block's transpose times `by_row`, by variable.
  void cross(const Vector& by_row, Vector& out, Precision precision = Precision::exact) const;

  /// The Hessian's entries for two lists of positions, where the loss joins rows.
  Vector joined_curvature(const Vector& means, const Indices& left, const Indices& right,
                          Precision precision) const;

  /// Fills in a point from its coefficients.
  void evaluate(Point& point);

  /// Fills in all but the pull.
  void evaluate_rows(Point& point);

  /// Fills in only the pulls, from position `first` on.
  void find_pulls(const std::vector<Point*>& points, Index first = 0);

  /// Fills in several, which share the passes over the block. Their links are left empty.
  void evaluate(const std::vector<Point*>& points);

  /// Fills in a point from rough products with the change from `near`. Their error is relative to
  /// that change, so it is slight beside what the change does to the pull.
  void evaluate(Point& point, const Point& near);

  /// Whether the objective at `trial` is no higher than at `before`, but for rounding.
  bool improves(const Point& trial, const Point& before, const Strength& strength,
                Precision precision = Precision::exact) const;

  /// The largest violation of optimality from variable `first` on, in multiples of its tolerance.
  double worst_violation(const Point& point, const Goal& goal, Index first = 0) const;

  /// The smallest violation that any variable is allowed.
  double strictest(const Tolerance& tolerance) const;

  Solution solution(const Vector& beta, double deviance, std::optional<Method> method,
                    double violation) const;

  /// Admits the columns that a solution uses, which leaves all points out of date, and returns its
  /// coefficients.
  Vector adopt(const Solution& solution);

 private:
  static constexpr int kOutside = -1;
  static constexpr int kUnable = -2;

  Indices with_companions(const Indices& positions) const;
  Indices keep(const Indices& positions, const std::vector<Point*>& points);
  double rounding_growth(const Point& point) const;
  double objective(const Point& point, const Strength& strength) const;
  void spread(const double* products, Index first, Vector& out) const;
  std::vector<std::vector<Point*>> groups_of(const std::vector<Point*>& points) const;
  void evaluate_group(const std::vector<Point*>& points);

  const Predictors& predictors_;
  const Problem& problem_;
  const Penalty& penalty_;
  Indices rows_;
  std::unique_ptr<loss::Loss> loss_;
  std::unique_ptr<Block> block_;
  std::unique_ptr<Screen> screen_;
  Indices position_;
  Variables variables_;
  std::vector<ColumnScale> column_scales_;
  Vector change_;
};

}  // namespace honestfit::penalized
