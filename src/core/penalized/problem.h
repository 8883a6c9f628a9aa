// What a penalised fit is given, and what it returns.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>

#include "core/loss/outcome.h"

namespace honestfit::penalized {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// What a fit is made from, and the solver that makes it. See `engines/route.h`.
enum class Source : std::uint8_t { moments, rows };
enum class Method : std::uint8_t { active_set, lanczos, newton, lockstep, subspace };

struct Problem : loss::Outcome {
  /// The name of a `PenaltyKind`, and the numbers that it reads.
  std::string penalty = "elastic_net";
  std::map<std::string, Vector> penalty_settings;
  /// By column, as the user gave them. Solvers use `Penalty::factors()`.
  Vector penalty_factor;
  bool standardize = true;
  bool intercept = true;
  /// Whether lambda multiplies the penalty beside the whole RSS or deviance, not half its mean.
  bool rss_scale = false;
  /// The path ends before the fit to all rows has more non-zero slopes than this.
  double max_size = kInfinity;
  /// For each relaxed path that is wanted, the penalised fit's share in a blend with its refit.
  Vector gammas;
  /// For tests: what to use wherever it can do the job, whatever the cost.
  std::optional<Source> forced_source;
  std::optional<Method> forced_method;

  Index cols() const { return length(penalty_factor); }
  /// Whether a constant may be taken from each column without changing the slopes.
  bool centers() const { return intercept || family->compares_rows(); }
};

/// A place on a path: the multipliers of the part of the penalty that selects, and of the part that
/// only shrinks.
struct Strength {
  double lasso = 0;
  double ridge = 0;

  double total() const { return lasso + ridge; }
};

/// One that no penalised variable can overcome.
constexpr Strength kNullStrength{1e150, 0};

/// Solvers divide each column by its root mean square. A variable's coefficient there, times
/// `unit`, is the one that the user's penalty applies to, and times `slope` is on the original
/// scale.
struct VariableScale {
  double factor = 0;
  double unit = 1;
  double slope = 1;

  double lasso(const Strength& strength) const { return strength.lasso * (factor * unit); }
  double ridge(const Strength& strength) const { return strength.ridge * (factor * unit * unit); }
};

/// How a column enters one training set's fit.
struct ColumnScale {
  double center = 0;
  /// One over the root mean square about `center`, or zero for a column that cannot enter.
  double inverse = 0;
  VariableScale variable;
};

inline ColumnScale scale_column(const Problem& problem, double factor, double mean,
                                double variance) {
  if (!(variance > 0) || std::isinf(factor)) return {};
  const double center = problem.centers() ? mean : 0;
  const double inverse = 1 / std::sqrt(variance + (mean - center) * (mean - center));
  const double unit = (problem.standardize ? std::sqrt(variance) : 1) * inverse;
  return {center, inverse, {factor, unit, inverse}};
}

/// The violation that each variable is allowed: `relative` times its `unit`, and at least `floor`,
/// below which rounding decides.
struct Tolerance {
  double relative = 0;
  double floor = 0;

  double of(const VariableScale& scale) const { return std::max(relative * scale.unit, floor); }
};

/// A place on the path, and how exactly to solve it.
struct Goal {
  Strength strength;
  Tolerance tolerance;
};

/// The fit at one place on the path, on the predictors' original scale.
struct Solution {
  /// The non-zero slopes. A variable is column * responses + response.
  Indices variables;
  Vector values;
  Vector intercepts;
  /// The weighted mean over the training rows.
  double deviance = 0;
  /// What solved it, unless it is the null fit, and the worst violation of optimality that this
  /// measured, in multiples of the tolerance.
  std::optional<Method> method;
  double violation = 0;
};

/// Says whether a path should end at its last solution.
using StopRule = std::function<bool(const std::vector<Solution>&)>;

}  // namespace honestfit::penalized
