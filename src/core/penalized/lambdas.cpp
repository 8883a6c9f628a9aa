#include "core/penalized/lambdas.h"

namespace honestfit::penalized {
namespace {

// The lambda that a lasso penalty of 1 stands for.
double lambda_unit(const Problem& problem, const NullFit& null) {
  return problem.rss_scale ? 2 * null.weight : 1;
}

// The share of its first lambda that an automatic path is at after `steps`.
double fall(const Problem& problem, Index steps) {
  const double whole = problem.rows() > length(problem.penalty_factor) ? 1e-4 : 1e-2;
  return std::pow(whole, static_cast<double>(steps) / (kPathLength - 1));
}

}  // namespace

Penalty penalty_at(const Problem& problem, const NullFit& null, double alpha, double lambda) {
  const double ridge_unit = problem.rss_scale ? null.weight : null.outcome_scale;
  return {lambda * alpha / lambda_unit(problem, null), lambda * (1 - alpha) / ridge_unit};
}

double natural_lambda(const Problem& problem, const NullFit& null, double alpha) {
  if (alpha < kLeastAlpha && problem.rss_scale) {
    return null.largest_pull * null.weight / null.outcome_scale;
  }
  return null.largest_pull * lambda_unit(problem, null);
}

Vector automatic_lambdas(const Problem& problem, const NullFit& null, double alpha) {
  if (null.largest_pull == 0) return {1};
  const double natural = natural_lambda(problem, null, alpha);
  const double top = natural / std::max(alpha, kLeastAlpha);
  Vector lambdas;
  if (alpha < kLeastAlpha) lambdas.push_back(2 * kNullLambda * natural);
  for (Index k = 0; k < kPathLength; ++k) lambdas.push_back(top * fall(problem, k));
  return lambdas;
}

Vector lambdas_below(const Problem& problem, const NullFit& null, double alpha, double last,
                     Index most) {
  const double ratio = fall(problem, 1);
  const double floor = kFloor * natural_lambda(problem, null, alpha);
  Vector more;
  for (double next = last * ratio; next >= floor && length(more) < most; next *= ratio) {
    more.push_back(next);
  }
  return more;
}

}  // namespace honestfit::penalized
