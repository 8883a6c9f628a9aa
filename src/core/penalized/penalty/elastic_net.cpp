#include "core/penalized/penalty/elastic_net.h"

#include "core/penalized/penalty/adaptive.h"
#include "core/penalized/solvers/active_set.h"

namespace honestfit::penalized {
namespace {

std::unique_ptr<Penalty> make(const TrainingSet& training) {
  return std::make_unique<ElasticNet>(learn_factors(training));
}

const PenaltyKind kElasticNet("elastic_net", make);

}  // namespace

double ElasticNet::value(const Variables& variables, const Vector& beta,
                         const Strength& strength) const {
  double total = 0;
  for (Index j = 0; j < variables.size(); ++j) {
    const VariableScale& scale = variables.scales[j];
    const double size = std::abs(beta[j]);
    total += size * (scale.lasso(strength) + scale.ridge(strength) * size / 2);
  }
  return total;
}

// Away from zero the lasso is owed its whole pull, and at zero it holds any pull up to that.
double ElasticNet::violation(const Variables& variables, const Vector& beta, const Vector& pull,
                             const Goal& goal, Index first) const {
  double worst = 0;
  double total = 0;
  for (Index j = first; j < variables.size(); ++j) {
    const VariableScale& scale = variables.scales[j];
    const double smooth = pull[j] - scale.ridge(goal.strength) * beta[j];
    const double lasso = scale.lasso(goal.strength);
    const double owed = lasso * static_cast<double>(beta[j] != 0);
    const double excess = std::abs(smooth - std::copysign(owed, beta[j])) - (lasso - owed);
    const double allowed = goal.tolerance.of(scale);
    if (excess > worst * allowed) worst = excess / allowed;
    total += smooth;
  }
  if (!std::isfinite(total)) return kInfinity;
  return worst;
}

bool ElasticNet::is_smooth_between(const Variables& variables, const Vector& from, const Vector& to,
                                   const Strength& strength) const {
  for (Index j = 0; j < variables.size(); ++j) {
    const bool differs = (from[j] == 0) != (to[j] == 0) || from[j] * to[j] < 0;
    if (differs && variables.scales[j].lasso(strength) > 0) return false;
  }
  return true;
}

Vector ElasticNet::entries(const Variables& variables, const Vector& pull) const {
  Vector strengths(variables.size());
  for (Index j = 0; j < variables.size(); ++j) {
    const double weight = variables.scales[j].lasso({1, 0});
    strengths[j] = weight > 0 ? std::abs(pull[j]) / weight : kInfinity;
  }
  return strengths;
}

Matrix<double> ElasticNet::entry_bounds(const Screen& screen, const Indices& columns,
                                        const std::vector<const Vector*>& residuals,
                                        int responses) const {
  return screen.largest_pulls(columns, residuals, responses);
}

std::unique_ptr<QuadraticSolver> ElasticNet::solver(Workspace& workspace,
                                                    Executor& executor) const {
  return std::make_unique<ActiveSetSolver>(workspace, executor);
}

}  // namespace honestfit::penalized
