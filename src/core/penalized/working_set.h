// One training set's likelihood, as a function of the coefficients of the columns admitted so far.
#pragma once

#include "core/penalized/likelihood.h"
#include "core/penalized/predictors.h"

namespace honestfit::penalized {

/// Coefficients, and what the likelihood gives there. A variable is position * responses +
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
  /// How far rough products may have taken `pull` from the exact one.
  double pull_error = 0;
};

class WorkingSet {
 public:
  WorkingSet(const Predictors& predictors, const Problem& problem, Indices rows);

  const Indices& rows() const { return rows_; }
  const Likelihood& likelihood() const { return likelihood_; }
  const Block& block() const { return *block_; }
  int responses() const { return likelihood_.responses(); }
  Index positions() const { return length(columns_); }
  Index variables() const { return length(scales_); }
  const std::vector<VariableScale>& scales() const { return scales_; }

  /// Whether a column is neither admitted nor known to be unable to enter.
  bool is_outside(int column) const { return position_[column] == kOutside; }

  /// Admits those of `columns` that are outside and can enter, at zero in each of `points`.
  void admit(const Indices& columns, const std::vector<Point*>& points);

  /// Keeps only these positions, in `points` too. Returns the variables that stay.
  Indices keep(const Indices& positions, const std::vector<Point*>& points);

  /// out = the block times `beta`, by row and response.
  void multiply(const Vector& beta, Vector& out, Precision precision = Precision::exact) const;

  /// out = the block's transpose times `by_row`, by variable from position `first` on.
  void cross(const Vector& by_row, Vector& out, Index first = 0,
             Precision precision = Precision::exact) const;

  /// Fills in a point from its coefficients.
  void evaluate(Point& point);

  /// The same, from rough products with the change from `near`. Their error is relative to that
  /// change, so it is slight beside what the change does to the pull.
  void evaluate(Point& point, const Point& near);

  double objective(const Point& point, const Penalty& penalty) const;

  /// The largest violation of optimality, in multiples of its tolerance.
  double worst_violation(const Point& point, const Penalty& penalty,
                         const Tolerance& tolerance) const;

  Solution solution(const Vector& beta, double deviance) const;

  /// The columns that a solution uses, and its coefficients here once they are admitted.
  Indices columns_of(const Solution& solution) const;
  Vector beta_of(const Solution& solution) const;

 private:
  static constexpr int kOutside = -1;
  static constexpr int kUnable = -2;
  static constexpr int kIntercept = -1;

  const Problem& problem_;
  Indices rows_;
  Likelihood likelihood_;
  std::unique_ptr<Block> block_;
  Indices position_;
  Indices columns_;
  std::vector<ColumnScale> column_scales_;
  std::vector<VariableScale> scales_;
  Vector change_;
};

}  // namespace honestfit::penalized
