#include "core/penalized/engines/route.h"

#include "core/linalg/products.h"
#include "core/penalized/solvers/lanczos.h"

namespace honestfit::penalized {
namespace {

// The most variables that a Hessian is held for, where there is another way.
constexpr Index kLargestHessian = 4000;

Source source_if(const Problem& problem, bool suits_moments) {
  if (!problem.family->is_least_squares()) return Source::rows;
  return problem.forced_source.value_or(suits_moments ? Source::moments : Source::rows);
}

// Whether a product with the Hessian would cost no more than a few with the block.
bool affords_hessian(const WorkingSet& set) {
  const auto size = static_cast<double>(set.size());
  return size <= 256 ||
         (size <= kLargestHessian && size * size <= 4 * set.block().cost() * set.responses());
}

// Unless columns are strongly correlated, it beats even an affordable Hessian where products are
// sparse, and where a ridge speeds it but would put a large factor out of date at every penalty.
bool suits_lockstep(const WorkingSet& set, const Strength& strength) {
  const Index rows = length(set.rows());
  const bool is_sparse = 2 * set.block().cost() < static_cast<double>(rows * set.positions());
  const bool has_ridge =
      strength.ridge > (set.loss().has_constant_curvature() ? 2 * strength.lasso : 0);
  return (is_sparse && set.size() > 48) ||
         (has_ridge && set.size() > std::max<Index>(256, rows / 4)) || !affords_hessian(set);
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
  const auto& [problem, penalty, variables, strength, set, last, has_yielded] = situation;
  const Method general = set == nullptr ? Method::active_set : Method::newton;
  const std::optional<Method> forced = problem.forced_method;
  if (!penalty.is_elastic_net() || forced == general) return general;
  if (problem.family->is_least_squares() && forced.value_or(Method::lanczos) == Method::lanczos &&
      Lanczos::is_accurate(variables, strength)) {
    return Method::lanczos;
  }
  if (set == nullptr) return general;
  if (forced == Method::lockstep || set->size() > kLargestHessian) return Method::lockstep;
  const bool keeps_on = last == Method::lockstep || suits_lockstep(*set, strength);
  return keeps_on && !has_yielded ? Method::lockstep : general;
}

// Uncorrelated columns take some 15 iterations for a step. Past 60 an affordable Hessian would be
// faster, and past 1,000 any would.
std::optional<int> lockstep_patience(const Situation& situation) {
  const bool must_go_on = situation.has_yielded || situation.set->size() > kLargestHessian ||
                          situation.problem.forced_method == Method::lockstep;
  if (must_go_on) return std::nullopt;
  return affords_hessian(*situation.set) ? 60 : 1000;
}

}  // namespace honestfit::penalized
