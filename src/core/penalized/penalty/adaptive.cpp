#include "core/penalized/penalty/adaptive.h"

#include "core/penalized/penalty/elastic_net.h"
#include "core/penalized/penalty/training_columns.h"

namespace honestfit::penalized {
namespace {

// The pilot is led down from a ridge of 1 in rough steps of this ratio.
constexpr double kStep = 0.2;
constexpr double kRough = 0.02;

// Its slopes are in multiples of the outcome's scale, so that the factors have no unit.
Solution fit_pilot(const TrainingSet& training, Vector factors, double ridge) {
  const ElasticNet penalty(std::move(factors));
  const std::unique_ptr<PathSolver> solver = training.engine.solver(training.fold, penalty);
  const NullFit null = solver->fit_null();
  if (null.largest_pull == 0) return {};
  const auto goal_at = [&](double strength, double tolerance) {
    const double scale = std::min(strength * null.outcome_scale, null.largest_pull);
    return Goal{{0, strength}, {tolerance * scale, null.tolerance.floor}};
  };
  std::vector<Goal> goals;
  double lead = 1;
  while (lead > 2 * ridge && !training.problem.family->is_least_squares()) {
    goals.push_back(goal_at(lead, kRough));
    lead *= kStep;
  }
  goals.push_back(goal_at(ridge, null.tolerance.relative));
  std::vector<Solution> path = solver->solve(goals, [](const auto&) { return false; });
  if (path.size() < goals.size()) throw Error("The adaptive lasso's pilot cannot be fitted.");
  for (double& value : path.back().values) value /= null.outcome_scale;
  return path.back();
}

}  // namespace

Vector learn_factors(const TrainingSet& training) {
  const Problem& problem = training.problem;
  Vector factors = problem.penalty_factor;
  const auto ridge = problem.penalty_settings.find("pilot_ridge");
  if (ridge == problem.penalty_settings.end()) return factors;

  // Whatever scale is penalised, the pilot's is the standardised one.
  std::vector<VariableScale> scales(factors.size());
  Vector pilot_factors = factors;
  TrainingColumns columns(training);
  for (int j = 0; j < problem.cols(); ++j) {
    for (const VariableScale& scale : columns.standardize({j}).scales) scales[j] = scale;
    if (!problem.standardize) pilot_factors[j] /= scales[j].unit * scales[j].unit;
  }
  const Solution pilot = fit_pilot(training, pilot_factors, ridge->second.at(0));
  Vector squares(factors.size());
  for (Index k = 0; k < length(pilot.variables); ++k) {
    const int j = pilot.variables[k] / problem.responses;
    squares[j] += std::pow(pilot.values[k] / scales[j].slope * scales[j].unit, 2);
  }
  for (Index j = 0; j < length(factors); ++j) {
    if (factors[j] > 0)
      factors[j] = squares[j] > 0 ? factors[j] / std::sqrt(squares[j]) : kInfinity;
  }
  return factors;
}

}  // namespace honestfit::penalized
