// What a penalised fit is given, and what it returns.
#pragma once

#include <cmath>
#include <limits>

#include "core/loss/outcome.h"

namespace honestfit::penalized {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Problem : loss::Outcome {
  /// By column. Zero is never penalised, and infinity never enters.
  Vector penalty_factor;
  bool standardize = true;
  bool intercept = true;
  /// Whether lambda multiplies the penalty beside the whole RSS or deviance, not half its mean.
  bool rss_scale = false;

  /// Whether a constant may be taken from each column without changing the slopes.
  bool centers() const { return intercept || family->compares_rows(); }
};

/// The objective is half the mean deviance + lasso * sum|b| + ridge / 2 * sum b^2.
struct Penalty {
  double lasso = 0;
  double ridge = 0;

  /// Its place along a path, as one number.
  double total() const { return lasso + ridge; }
};

/// A lasso penalty that no penalised variable can overcome.
constexpr Penalty kNullPenalty{1e150, 0};

/// Solvers divide each column by its root mean square. A variable's coefficient there, times
/// `unit`, is the one that the user's penalty applies to.
struct VariableScale {
  double factor = 0;
  double unit = 1;

  double lasso(const Penalty& penalty) const { return penalty.lasso * (factor * unit); }
  double ridge(const Penalty& penalty) const { return penalty.ridge * (factor * unit * unit); }
};

/// How a column enters one training set's fit.
struct ColumnScale {
  double center = 0;
  /// One over the root mean square about `center`, or zero for a column that cannot enter.
  double inverse = 0;
  VariableScale variable;
};

inline ColumnScale scale_column(const Problem& problem, Index column, double mean,
                                double variance) {
  const double factor = problem.penalty_factor[column];
  if (!(variance > 0) || std::isinf(factor)) return {};
  const double center = problem.centers() ? mean : 0;
  const double inverse = 1 / std::sqrt(variance + (mean - center) * (mean - center));
  return {center, inverse, {factor, (problem.standardize ? std::sqrt(variance) : 1) * inverse}};
}

/// How far a coefficient is from optimal, and negative where it is safely at zero. `pull` is minus
/// the gradient of the smooth part.
inline double violation(double beta, double pull, double lasso) {
  const double owed = lasso * static_cast<double>(beta != 0);
  return std::abs(pull - std::copysign(owed, beta)) - (lasso - owed);
}

/// The violation that each variable is allowed: `relative` times its `unit`, and at least `floor`,
/// below which rounding decides.
struct Tolerance {
  double relative = 0;
  double floor = 0;

  double of(const VariableScale& scale) const { return std::max(relative * scale.unit, floor); }
};

/// A penalty, and how exactly to solve it.
struct Goal {
  Penalty penalty;
  Tolerance tolerance;
};

/// The fit at one penalty, on the predictors' original scale.
struct Solution {
  /// The non-zero slopes. A variable is column * responses + response.
  Indices variables;
  Vector values;
  Vector intercepts;
  /// The weighted mean over the training rows.
  double deviance = 0;
};

}  // namespace honestfit::penalized
