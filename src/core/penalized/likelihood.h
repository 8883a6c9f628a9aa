// All that the solvers know about the families.
#pragma once

#include "core/penalized/problem.h"

namespace honestfit::penalized {

/// The outcomes of some rows. Arrays by row hold one response after another, and the weights are
/// scaled to sum to 1.
class Likelihood {
 public:
  /// For `training` rows with an intercept, a Gaussian outcome is centred and a multinomial model
  /// covers only the classes that are present.
  Likelihood(const Problem& problem, const Indices& rows, bool training);

  Index rows() const { return length(y_); }
  int responses() const { return static_cast<int>(classes_.size()); }
  /// The problem's response that each of these stands for.
  const Indices& classes() const { return classes_; }
  const Vector& weights() const { return weights_; }
  double total_weight() const { return total_weight_; }
  bool is_quadratic() const { return family_ == Family::gaussian; }
  /// What was subtracted from a Gaussian outcome.
  double center() const { return center_; }
  /// The size of the outcome's variation, which rounding errors in a gradient are relative to.
  double spread() const { return spread_; }
  /// Whether the outcome has one class or no count, so that its intercept is infinite.
  bool is_degenerate() const { return degenerate_; }

  /// Intercepts near the null model's, and finite even where it is degenerate.
  Vector first_intercepts() const;

  /// Overwrites `link`, which lacks the offset, with the means, and fills `residual` with the
  /// weighted residuals. Returns the mean deviance, each row's capped as the metric's is if these
  /// are held-out rows.
  double evaluate(Vector& link, Vector& residual);

  /// The weights by row of the Hessian's block for two responses.
  void curvature(const Vector& means, int first, int second, double* out) const;

  /// Overwrites a change of the link with the Hessian by row times it.
  void apply_curvature(const Vector& means, Vector& change) const;

 private:
  void evaluate_binomial(double* link);
  void evaluate_multinomial(double* link);
  void evaluate_poisson(double* link);

  Family family_;
  Vector y_;
  Vector weights_;
  Vector offset_;
  Indices classes_;
  double total_weight_ = 0;
  double center_ = 0;
  double spread_ = 1;
  double largest_deviance_ = kInfinity;
  bool degenerate_ = false;
  /// y log(y) - y, for counts.
  Vector saturated_;
  Vector deviances_;
  Vector scratch_;
};

}  // namespace honestfit::penalized
