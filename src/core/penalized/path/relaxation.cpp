#include "core/penalized/path/relaxation.h"

#include "core/penalized/penalty/limits.h"

namespace honestfit::penalized {
namespace {

// Tolerances, in multiples of what rounding allows. Where the likelihood has no maximum, going from
// the loose one to the tight one moves some link by about the log of their ratio.
constexpr double kLoose = 1e9;
constexpr double kTight = 1e6;
constexpr double kExact = 1e3;
constexpr double kRunaway = 1;

Indices columns_of(const Solution& solution, int responses) {
  Indices columns = solution.variables;
  for (int& column : columns) column /= responses;
  std::sort(columns.begin(), columns.end());
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  return columns;
}

/// No penalty on the chosen columns but the user's limits, and every other column held at zero.
/// One solver can then go from refit to refit, updating what it has.
class Support final : public LimitedElasticNet {
 public:
  Support(Vector factors, const Problem& problem)
      : LimitedElasticNet(std::move(factors), Limits(problem)), given_(problem) {
    std::fill(limits_.by_column.begin(), limits_.by_column.end(), Range{0, 0});
  }

  void choose(Indices columns) {
    for (const int column : chosen_) limits_.by_column[column] = {0, 0};
    chosen_ = std::move(columns);
    for (const int column : chosen_) limits_.by_column[column] = given_.by_column[column];
  }

  // With no penalty, every column that can enter is in the working set.
  Matrix<double> entry_bounds(const Screen& /*screen*/, const Indices& columns,
                              const std::vector<const Vector*>& residuals,
                              int /*responses*/) const override {
    return {length(columns), length(residuals)};
  }

 private:
  Limits given_;
  Indices chosen_;
};

bool runs_away(const Rows& rows, const Indices& training, const std::vector<Solution>& pair) {
  const Links links = rows.links(training, pair);
  const int responses = rows.problem.responses;
  for (int k = 0; k < responses; ++k) {
    for (Index i = 0; i < links.rows(); ++i) {
      if (!(std::abs(links(i, k) - links(i, responses + k)) < kRunaway)) return true;
    }
  }
  return false;
}

// `spare` has a zero for each variable, and is left so.
Solution blend(double gamma, const Solution& penalized, const Solution& refit, Vector& spare) {
  Solution blended;
  for (Index k = 0; k < length(refit.intercepts); ++k) {
    blended.intercepts.push_back(gamma * penalized.intercepts[k] +
                                 (1 - gamma) * refit.intercepts[k]);
  }
  for (const auto& [share, part] : {std::pair(gamma, &penalized), std::pair(1 - gamma, &refit)}) {
    for (Index i = 0; i < length(part->values); ++i)
      spare[part->variables[i]] += share * part->values[i];
  }
  blended.variables.reserve(refit.values.size());
  blended.values.reserve(refit.values.size());
  for (const Solution* part : {&penalized, &refit}) {
    for (const int variable : part->variables) {
      if (spare[variable] == 0) continue;
      blended.variables.push_back(variable);
      blended.values.push_back(std::exchange(spare[variable], 0));
    }
  }
  return blended;
}

}  // namespace

Relaxation::Relaxation(const Engine& engine, const Problem& problem, bool wants_links)
    : engine_(engine),
      problem_(problem),
      wants_links_(wants_links),
      blends_(problem.gammas.size()) {
  const std::vector<Vector> by_gamma(problem.gammas.size());
  progress_.assign(engine.folds() + 1, {0, false, by_gamma, by_gamma});
}

std::vector<Solution> Relaxation::refit(Index fold, const NullFit& null, const Solution* stretch,
                                        Index count) const {
  std::vector<Indices> supports;
  Vector factors(problem_.cols(), kInfinity);
  for (Index k = 0; k < count; ++k) {
    Indices columns = columns_of(stretch[k], problem_.responses);
    if (!columns.empty() && length(columns) + (problem_.centers() ? 1 : 0) >= null.rows) break;
    for (const int column : columns) factors[column] = 0;
    supports.push_back(std::move(columns));
  }
  if (supports.empty()) return {};
  Support support(std::move(factors), problem_);
  const std::unique_ptr<PathSolver> solver = engine_.solver(fold, support);
  solver->resume(stretch[0]);

  const bool is_exact = problem_.family->is_least_squares();
  const auto goal = [&](double multiple) { return Goal{{}, {0, multiple * null.tolerance.floor}}; };
  const std::vector<Goal> goals =
      is_exact ? std::vector{goal(kExact)} : std::vector{goal(kLoose), goal(kTight)};
  const Indices training = is_exact ? Indices() : engine_.rows().training(fold);
  std::vector<Solution> refits;
  for (Index k = 0; k < length(supports); ++k) {
    if (k > 0 && supports[k] == supports[k - 1]) {
      refits.push_back(refits.back());
    } else if (!stretch[k].method) {
      // The null fit has no penalty to undo.
      refits.push_back(stretch[k]);
    } else {
      support.choose(supports[k]);
      std::vector<Solution> solved = solver->solve(goals, [](const auto&) { return false; });
      if (solved.size() < goals.size()) break;
      if (!is_exact && runs_away(engine_.rows(), training, solved)) break;
      refits.push_back(std::move(solved.back()));
    }
  }
  return refits;
}

void Relaxation::extend(Index fold, const NullFit& null, const std::vector<Solution>& stretch) {
  Progress& own = progress_[fold + 1];
  if (own.has_ended) return;
  const Index wanted = fold == kAllRows ? length(stretch) : progress_[0].count - own.count;
  const std::vector<Solution> refits =
      refit(fold, null, stretch.data(), std::min(wanted, length(stretch)));
  own.count += length(refits);
  own.has_ended = refits.size() < stretch.size();
  if (refits.empty()) return;

  Vector spare(problem_.cols() * problem_.responses);
  for (Index g = 0; g < length(problem_.gammas); ++g) {
    std::vector<Solution> blends;
    blends.reserve(refits.size());
    for (Index k = 0; k < length(refits); ++k) {
      blends.push_back(blend(problem_.gammas[g], stretch[k], refits[k], spare));
    }
    const Vector totals = engine_.held_out(fold, blends).deviances;
    own.deviances[g].insert(own.deviances[g].end(), totals.begin(), totals.end());
    if (fold == kAllRows) {
      for (Index k = 0; k < length(blends); ++k) blends[k].deviance = totals[k] / null.weight;
      std::move(blends.begin(), blends.end(), std::back_inserter(blends_[g]));
    } else if (wants_links_) {
      const Links links = engine_.rows().links(engine_.rows().resamples[fold].held_out, blends);
      for (Index j = 0; j < links.cols(); ++j) {
        own.links[g].insert(own.links[g].end(), links.col(j), links.col(j) + links.rows());
      }
    }
  }
}

std::vector<RelaxedPath> Relaxation::finish(Index count) {
  for (const Progress& own : progress_) count = std::min(count, own.count);
  std::vector<RelaxedPath> paths(blends_.size());
  for (Index g = 0; g < length(paths); ++g) {
    paths[g].solutions = std::move(blends_[g]);
    paths[g].solutions.resize(count);
    for (Index fold = 0; fold < engine_.folds(); ++fold) {
      Progress& own = progress_[fold + 1];
      paths[g].held_out.push_back(std::move(own.deviances[g]));
      if (!wants_links_) continue;
      const Index rows = length(engine_.rows().resamples[fold].held_out);
      Links& links = paths[g].links.emplace_back(rows, count * problem_.responses);
      for (Index j = 0; j < links.cols(); ++j)
        std::copy_n(&own.links[g][j * rows], rows, links.col(j));
    }
  }
  return paths;
}

}  // namespace honestfit::penalized
