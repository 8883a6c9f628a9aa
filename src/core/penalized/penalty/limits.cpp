#include "core/penalized/penalty/limits.h"

#include "core/penalized/penalty/adaptive.h"
#include "core/penalized/solvers/active_set.h"

namespace honestfit::penalized {
namespace {

std::unique_ptr<Penalty> make(const TrainingSet& training) {
  return std::make_unique<LimitedElasticNet>(learn_factors(training), Limits(training.problem));
}

const PenaltyKind kLimited("limited", make);

}  // namespace

Limits::Limits(const Problem& problem) : by_column(problem.cols()) {
  if (problem.penalty_settings.count("lower") == 0) return;
  const Vector& lower = setting_by_column(problem, "lower");
  const Vector& upper = setting_by_column(problem, "upper");
  for (Index j = 0; j < problem.cols(); ++j) {
    if (!(lower[j] <= 0 && upper[j] >= 0)) throw Error("Limits must allow zero.");
    by_column[j] = {lower[j], upper[j]};
  }
}

double LimitedElasticNet::value(const Variables& variables, const Vector& beta,
                                const Strength& strength) const {
  for (Index j = 0; j < variables.size(); ++j) {
    if (!range(variables, j).holds(beta[j])) return kInfinity;
  }
  return ElasticNet::value(variables, beta, strength);
}

double LimitedElasticNet::violation(const Variables& variables, const Vector& beta,
                                    const Vector& pull, const Goal& goal, Index first) const {
  double worst = 0;
  for (Index j = first; j < variables.size(); ++j) {
    const Range own = range(variables, j);
    if (!own.holds(beta[j]) || !std::isfinite(pull[j])) return kInfinity;
    const VariableScale& scale = variables.scales[j];
    const double excess = std::abs(own.unmet_pull(beta[j], pull[j], scale, goal.strength));
    const double allowed = goal.tolerance.of(scale);
    if (excess > worst * allowed) worst = excess / allowed;
  }
  return worst;
}

bool LimitedElasticNet::is_smooth_between(const Variables& variables, const Vector& from,
                                          const Vector& to, const Strength& strength) const {
  for (Index j = 0; j < variables.size(); ++j) {
    const Range own = range(variables, j);
    if (from[j] != to[j] && (own.ends_at(from[j]) || own.ends_at(to[j]))) return false;
  }
  return ElasticNet::is_smooth_between(variables, from, to, strength);
}

Vector LimitedElasticNet::entries(const Variables& variables, const Vector& pull) const {
  Vector open = pull;
  for (Index j = 0; j < variables.size(); ++j) {
    open[j] = range(variables, j).unmet_pull(0, pull[j], variables.scales[j], {});
  }
  return ElasticNet::entries(variables, open);
}

// A column that is surely pulled against a limit of zero stays there at any strength.
Matrix<double> LimitedElasticNet::entry_bounds(const Screen& screen, const Indices& columns,
                                               const std::vector<const Vector*>& residuals,
                                               int responses) const {
  Matrix<double> bounds = ElasticNet::entry_bounds(screen, columns, residuals, responses);
  Indices places;
  Indices one_sided;
  for (int i = 0; i < length(columns); ++i) {
    if (!limits_.by_column[columns[i]].ends_at(0)) continue;
    places.push_back(i);
    one_sided.push_back(columns[i]);
  }
  if (places.empty()) return bounds;
  const Products products = screen.products(one_sided, residuals, responses);
  for (Index r = 0; r < length(residuals); ++r) {
    for (Index i = 0; i < length(places); ++i) {
      const Range& own = limits_.by_column[one_sided[i]];
      bool may_move = false;
      for (Index k = r * responses; k < (r + 1) * responses; ++k) {
        const double error = products.errors[i] * products.lengths[k];
        const double pull = products.values(i, k);
        may_move =
            may_move || (own.can_rise(0) && pull > -error) || (own.can_fall(0) && pull < error);
      }
      if (!may_move) bounds(places[i], r) = 0;
    }
  }
  return bounds;
}

std::unique_ptr<QuadraticSolver> LimitedElasticNet::solver(Workspace& workspace,
                                                           Executor& executor) const {
  return std::make_unique<ActiveSetSolver>(workspace, executor, &limits_);
}

}  // namespace honestfit::penalized
