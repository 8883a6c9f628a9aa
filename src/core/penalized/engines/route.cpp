#include "core/penalized/engines/route.h"

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

// The most variables that a Hessian is held for, where there is another way.
constexpr Index kLargestHessian = 4000;

Source source_if(const Problem& problem, bool suits_moments) {
  if (!problem.family->is_least_squares()) return Source::rows;
  return problem.forced_source.value_or(suits_moments ? Source::moments : Source::rows);
}

// Roughly, the variables that a Hessian would have.
Index count_moving(const Situation& situation) {
  const WorkingSet& set = *situation.set;
  const double lasso = situation.strength.lasso;
  const bool selects = set.is_selective() && lasso > 0 && lasso < kNullStrength.lasso;
  return selects ? std::min(set.size(), std::max(set.positions(), 3 * situation.used / 2))
                 : set.size();
}

// Whether a product with the Hessian would cost no more than a few with the block.
bool affords_hessian(const WorkingSet& set, Index moving) {
  const auto size = static_cast<double>(moving);
  return size <= 256 ||
         (size <= kLargestHessian && size * size <= 4 * set.block().cost() * set.responses());
}

struct RidgeSurvey {
  /// Whether the penalised variables are penalised enough, and so nearly alike, that one basis can
  /// hold them all without rounding in one swamping another.
  bool is_even;
  /// Variables, apart from intercepts.
  Index unpenalized;
};

RidgeSurvey survey_ridge(const Variables& variables, const Strength& strength) {
  double least = kInfinity;
  double most = 0;
  Index unpenalized = 0;
  for (Index position = 0; position < length(variables.columns); ++position) {
    const VariableScale& scale = variables.scales[position * variables.responses];
    if (scale.factor > 0) {
      least = std::min(least, scale.ridge(strength));
      most = std::max(most, scale.ridge(strength));
    } else if (variables.columns[position] != Variables::kIntercept) {
      unpenalized += variables.responses;
    }
  }
  return {most > 0 && most <= 1e4 * least && least > 1e-9, unpenalized};
}

// Each vector of the basis has a link for every row and class, so a very tall problem of several
// classes gains nothing from it.
bool suits_subspace(const WorkingSet& set) {
  if (set.responses() == 1) return set.size() > 80;
  const Index rows = length(set.rows());
  return set.size() > 256 && rows < std::max(20 * set.positions(), 3 * set.size());
}

// Unless columns are strongly correlated, it beats even an affordable Hessian where products are
// sparse, and where a ridge speeds it but would put a large factor out of date at every penalty.
bool suits_lockstep(const WorkingSet& set, Index moving, const Strength& strength) {
  const Index rows = length(set.rows());
  const bool is_sparse = set.block().cost() < static_cast<double>(rows * set.positions());
  const Index most = set.loss().has_constant_curvature() ? 600 : 256;
  const bool has_ridge =
      strength.ridge > (set.loss().has_constant_curvature() ? 2 * strength.lasso : 0);
  return (is_sparse && moving > std::clamp<Index>(rows / 10, 128, 300)) ||
         (has_ridge && moving > std::max(most, rows / 3)) || !affords_hessian(set, moving);
}

}  // namespace

// Moments cost rows * cols^2 / 2 once. A working set costs each fit a few passes over the matrix
// and the products of its own columns.
Source choose_source(const Problem& problem, const Columns& x, Index solves) {
  const bool is_narrow =
      x.cols() <= std::max({Index{128}, x.rows, std::min<Index>(2 * x.rows, 500)});
  return source_if(problem, is_narrow && x.cols() <= std::min<Index>(5000, 1000 + 20 * solves));
}

// Compares the nanoseconds for one path, as fitted to timings.
Source choose_source(const Problem& problem, const SparseColumns& x, Index /*solves*/) {
  if (x.cols > std::min<Index>(x.rows, 3000)) return source_if(problem, false);
  Vector counts(x.rows);
  for (int k = 0; k < x.start[x.cols]; ++k) ++counts[x.row[k]];
  const auto rows = static_cast<double>(x.rows);
  const auto cols = static_cast<double>(x.cols);
  const double by_moments = dot(counts, counts) / 2 + cols * cols * (15 + cols / 100);
  return source_if(problem, by_moments < 60.0 * x.start[x.cols] + 1300 * rows + 10000 * cols);
}

Method choose_method(const Situation& situation) {
  const auto& [problem, penalty, variables, strength, set, used, last, yielded] = situation;
  const Method general = set == nullptr ? Method::active_set : Method::newton;
  const std::optional<Method> forced = problem.forced_method;
  if (!penalty.is_elastic_net() || forced == general) return general;
  if (strength.lasso == 0 && forced != Method::lockstep) {
    const auto [is_even, unpenalized] = survey_ridge(variables, strength);
    const bool is_quadratic = problem.family->is_least_squares() && forced != Method::subspace;
    if (is_even && is_quadratic && unpenalized == 0) return Method::lanczos;
    if (is_even && set != nullptr && unpenalized <= 50 && yielded.count(Method::subspace) == 0 &&
        (forced == Method::subspace || suits_subspace(*set))) {
      return Method::subspace;
    }
  }
  if (set == nullptr) return general;
  const Index moving = count_moving(situation);
  if (forced == Method::lockstep || moving > kLargestHessian) return Method::lockstep;
  const bool keeps_on = last == Method::lockstep || suits_lockstep(*set, moving, strength);
  return keeps_on && yielded.count(Method::lockstep) == 0 ? Method::lockstep : general;
}

// Uncorrelated columns take some 15 iterations for a step. Past 60 an affordable Hessian would be
// faster, and past 1,000 any would.
std::optional<int> lockstep_patience(const Situation& situation) {
  const bool must_go_on = situation.yielded.count(Method::lockstep) > 0 ||
                          count_moving(situation) > kLargestHessian ||
                          situation.problem.forced_method == Method::lockstep;
  if (must_go_on) return std::nullopt;
  return affords_hessian(*situation.set, count_moving(situation)) ? 60 : 1000;
}

}  // namespace honestfit::penalized
