// All that the solvers know about a family. To add one, derive from `Loss` in a file of its own and
// define a `Family` there.
#pragma once

#include "core/loss/lane_curvature.h"
#include "core/loss/outcome.h"

namespace honestfit::loss {

/// The smallest probability or rate that a metric sees.
constexpr double kClip = 1e-15;

/// Half the mean deviance of some rows, as a function of their links: the linear predictors without
/// the offset. Arrays by row hold one response after another. One thread may use it at a time.
class Loss {
 public:
  virtual ~Loss() = default;

  const Family& family() const { return family_; }
  Index rows() const { return length(weights_); }
  int responses() const { return static_cast<int>(classes_.size()); }
  /// The outcome's response that each of these stands for.
  const Indices& classes() const { return classes_; }
  /// They sum to 1.
  const Vector& weights() const { return weights_; }
  double total_weight() const { return total_weight_; }

  /// Whether a Hessian, once computed, holds at every point.
  bool has_constant_curvature() const { return family_.is_least_squares(); }
  /// Whether adding one number to all of a row's links changes nothing.
  bool has_free_level() const { return has_free_level_; }
  /// Whether the rows leave nothing to fit: they have one class, no count or no event.
  bool is_degenerate() const { return is_degenerate_; }
  /// What was subtracted from the outcome, and belongs in the intercept.
  double center() const { return center_; }
  /// The size of the outcome's variation, which rounding errors in a gradient are relative to.
  double spread() const { return spread_; }
  /// The links' unit: the outcome's spread if they are on its scale, and otherwise 1.
  virtual double link_scale() const { return 1; }
  /// What rounding errors in a deviance near zero are relative to.
  virtual double deviance_scale() const { return 10 * spread_; }

  /// Where the family compares rows, a group for each row, such that a constant added to the links
  /// of one group changes nothing, and no other change does so. Otherwise empty.
  virtual Indices groups() const { return {}; }

  /// Intercepts at or near the null model's, and finite even where it is degenerate.
  virtual Vector first_intercepts() const { return Vector(responses()); }

  /// Returns the mean deviance, and fills `residual` with minus the gradient. `means` enters as the
  /// links, and leaves as the means followed by anything else that the curvature needs. A loss made
  /// for scoring need give only the deviance.
  virtual double evaluate(Vector& means, Vector& residual) const = 0;

  /// Whether the links are so extreme that only a likelihood with no maximum leads to them, and
  /// following it further would be slow.
  virtual bool has_run_away(const Vector& /*means*/) const { return false; }

  /// By row, the Hessian's entry for two responses. Where the family compares rows, it is a
  /// diagonal that is no less than the Hessian, and only `apply_curvature()` is exact.
  virtual void curvature(const Vector& means, int first, int second, double* out) const = 0;

  /// The same, with a floor under it where a class is separated.
  void positive_curvature(const Vector& means, int first, int second, double* out) const;

  /// Overwrites `count` changes of the links, one after another, with the Hessian times each.
  /// This alone is safe from any thread.
  virtual void apply_curvature(const Vector& means, double* changes, Index count) const;

  /// The Hessian at several points at once.
  virtual std::unique_ptr<LaneCurvature> lane_curvature(const LaneMeans& means) const;

  /// At least the divergence from `means` of those that `change` of the links predicts to first
  /// order, or infinity if these are impossible. By duality it bounds what Newton's method can
  /// gain.
  virtual double divergence(const Vector& means, const double* change) const;

 protected:
  Loss(const Outcome& outcome, const Indices& rows, Index columns = 1);

  bool is_constant() const;
  /// residual = weights * (y - means).
  void find_residuals(const double* y, const Vector& means, Vector& residual) const;

  const Family& family_;
  Vector y_;
  Vector weights_;
  Vector offset_;
  Indices classes_;
  double total_weight_ = 0;
  double center_ = 0;
  double spread_ = 1;
  bool has_free_level_ = false;
  bool is_degenerate_ = false;
  /// A number for each row.
  mutable Vector scratch_;
};

/// What a `Family` is given to make its losses.
template <class Derived>
std::unique_ptr<Loss> make(const Outcome& outcome, const Indices& rows, Use use) {
  return std::make_unique<Derived>(outcome, rows, use);
}

/// For t above -1, a bound on (1 + t) log(1 + t) - t: its series up to t^2, and then
/// -t^3 / 6 + t^4 / 3.
template <class V>
HONESTFIT_INLINE void bound_divergence(V& out, const V& t) {
  out = t * t * (0.5 + t * (t * (1.0 / 3) - 1.0 / 6));
}

/// Scores the fits to one resample's training rows. Where the family compares rows, the score is
/// the deviance of the training and held-out rows together, less that of the training rows.
class HeldOutLoss {
 public:
  HeldOutLoss(const Outcome& outcome, const Resample& resample);

  /// The rows whose links are needed. They may repeat, and need not ascend.
  const Indices& rows() const { return rows_; }

  /// The weighted sum of the deviances. Each response's links start `stride` after the last's.
  double deviance(const double* links, Index stride);

 private:
  double total(const Loss& loss, const double* links, Index stride);

  Indices rows_;
  std::unique_ptr<Loss> all_;
  std::unique_ptr<Loss> training_;
  Vector means_;
  Vector residual_;
};

}  // namespace honestfit::loss
