// An outcome, and the family of losses that judges predictions of it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/types.h"

namespace honestfit::loss {

class Loss;
struct Outcome;

/// What a loss is made for.
enum class Use {
  fit,
  /// A fit whose intercepts can absorb a Gaussian outcome's mean and the absence of a class.
  fit_with_intercept,
  /// Scoring held-out rows, with probabilities and rates clipped as the metrics clip them.
  score
};

/// What is known of a loss before it has rows. Defining a constant of this type registers it.
class Family {
 public:
  using Make = std::unique_ptr<Loss> (*)(const Outcome&, const Indices& rows, Use);

  enum class Kind {
    /// The sum of squared residuals, whose Hessian is the same at every point.
    squares,
    /// Any other sum over rows.
    row_sum,
    /// Rows are compared with each other, so a constant added to every link changes nothing. There
    /// is no intercept, and the Hessian in the links joins different rows.
    comparison
  };

  Family(std::string_view name, Kind kind, Make make) noexcept;

  /// Throws if there is none.
  static const Family& named(std::string_view name);

  bool is_least_squares() const { return kind_ == Kind::squares; }
  bool compares_rows() const { return kind_ == Kind::comparison; }

 private:
  friend struct Outcome;

  std::string_view name_;
  Kind kind_;
  Make make_;
  const Family* next_;
};

struct Outcome {
  const Family* family = nullptr;
  /// One column after another. Most families have one: numbers, proportions or class codes from 0.
  Vector y;
  Vector weights;
  /// Zeros if there is none.
  Vector offset;
  /// If the rows stand in for others with the same moments, how many each stands for; else empty.
  Vector counts;
  /// The number of linear predictors for each row.
  int responses = 1;
  /// Whether the first of several classes has no linear predictor, and is the others' baseline.
  bool has_baseline = false;
  /// The rule for tied times.
  std::string ties;

  Index rows() const { return length(weights); }

  /// How many rows of data train a resample.
  Index observations(const Resample& resample) const;

  /// What least squares regresses on the columns: the outcome less the offset, or zeros for another
  /// family, whose solvers ask it only which columns are aliased.
  Vector least_squares_target() const;

  /// The loss of these rows, which may repeat.
  std::unique_ptr<Loss> loss(const Indices& rows, Use use) const;
};

}  // namespace honestfit::loss
