#include "core/penalized/path/training_fit.h"

#include <algorithm>

namespace honestfit::penalized {
namespace {

// Solvers are led down in steps no longer than this, as far as this share of the natural lambda.
constexpr double kLongestStep = 0.7;
constexpr double kLowestStep = 1e-6;
// The tolerance, relative to lambda, of solutions that are not reported.
constexpr double kRough = 0.02;

}  // namespace

TrainingFit::TrainingFit(const PathContext& context, Index fold)
    : context_(context),
      fold_(fold),
      penalty_(PenaltyKind::make({context.problem, context.engine, fold, context.executor})),
      solver_(context.engine.solver(fold, *penalty_)),
      null_(solver_->fit_null()),
      last_(null_.solution),
      lambda_(natural_lambda() / std::max(context.alpha, kLeastAlpha)) {}

Strength TrainingFit::strength_at(double lambda) const {
  const bool is_whole = context_.problem.rss_scale;
  return {lambda * context_.alpha / (is_whole ? 2 * null_.weight : 1),
          lambda * (1 - context_.alpha) / (is_whole ? null_.weight : null_.outcome_scale)};
}

// A ridge r lets a variable gain about pull^2 / r, which may be much of the deviance well above the
// usual ridge if columns are large, or if unpenalised ones leave little of the outcome.
double TrainingFit::natural_lambda() const {
  const double pull = null_.largest_pull;
  if (pull == 0) return 0;
  if (context_.alpha >= kLeastAlpha) return pull * context_.alpha / strength_at(1).lasso;
  const double deviance = null_.solution.deviance;
  const double ridge =
      std::max(pull / null_.outcome_scale, deviance > 0 ? 0.1 * pull * (pull / deviance) : 0);
  return ridge * (1 - context_.alpha) / strength_at(1).ridge;
}

Index TrainingFit::count_nulls(const Vector& lambdas) const {
  const auto is_null = [&](double lambda) {
    return lambda >= kNullLambda * natural_lambda() ||
           strength_at(lambda).lasso >= null_.largest_pull * (1 - 1e-12);
  };
  return std::find_if_not(lambdas.begin(), lambdas.end(), is_null) - lambdas.begin();
}

// A violation is measured against lambda, or the null fit's pull if that is less.
Goal TrainingFit::goal_at(double lambda, double tolerance) const {
  const Strength strength = strength_at(lambda);
  const double scale =
      std::min(strength.lasso + strength.ridge * null_.outcome_scale, null_.largest_pull);
  return {strength, {tolerance * scale, null_.tolerance.floor}};
}

PathSolver& TrainingFit::solver() {
  if (!solver_) {
    solver_ = context_.engine.solver(fold_, *penalty_);
    solver_->resume(last_);
  }
  return *solver_;
}

std::vector<Solution> TrainingFit::solve(const Vector& lambdas, const StopRule& stop) {
  std::vector<Solution> solutions(count_nulls(lambdas), null_.solution);
  std::vector<Goal> goals;
  std::vector<bool> is_reported;
  double reached = lambda_;
  for (Index k = length(solutions); k < length(lambdas); ++k) {
    const double lowest = std::max(lambdas[k], kLowestStep * natural_lambda());
    while (reached * kLongestStep > lowest && !context_.is_direct()) {
      reached *= kLongestStep;
      goals.push_back(goal_at(reached, kRough));
      is_reported.push_back(false);
    }
    goals.push_back(goal_at(lambdas[k], null_.tolerance.relative));
    is_reported.push_back(true);
    reached = std::min(reached, lambdas[k]);
  }
  if (!goals.empty()) {
    Index counted = 0;
    std::vector<Solution> solved = solver().solve(goals, [&](const std::vector<Solution>& path) {
      for (; counted < length(path); ++counted) {
        if (is_reported[counted]) context_.executor.advance();
      }
      return is_reported[path.size() - 1] && stop(path);
    });
    for (Index k = 0; k < length(solved); ++k) {
      if (!is_reported[k]) continue;
      if (const std::optional<Method> method = solved[k].method) route_.methods.insert(*method);
      route_.violation = std::max(route_.violation, solved[k].violation * null_.tolerance.relative);
      solutions.push_back(std::move(solved[k]));
    }
  }
  if (!solutions.empty()) {
    last_ = solutions.back();
    lambda_ = std::min(lambda_, lambdas[solutions.size() - 1]);
  }
  if (!keeps_solver()) solver_.reset();
  return solutions;
}

std::vector<Solution> TrainingFit::look_ahead(const Vector& lambdas, const StopRule& stop) {
  std::vector<Solution> solutions(count_nulls(lambdas), null_.solution);
  std::vector<Goal> goals;
  for (Index k = length(solutions); k < length(lambdas); ++k) {
    goals.push_back(goal_at(lambdas[k], kRough));
  }
  if (goals.empty()) return solutions;
  for (Solution& solution : solver().solve(goals, stop)) solutions.push_back(std::move(solution));
  solver_.reset();
  return solutions;
}

}  // namespace honestfit::penalized
