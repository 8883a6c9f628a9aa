#include "core/penalized/path/path.h"

#include <algorithm>

#include "core/penalized/engines/gram_engine.h"
#include "core/penalized/engines/route.h"
#include "core/penalized/engines/row_engine.h"

namespace honestfit::penalized {
namespace {

// Violations of optimality, relative to lambda: a little inside the 1e-5 and 1e-8 that are
// promised.
constexpr double kTolerance = 8e-6;
constexpr double kDenseGaussianTolerance = 2e-9;
// The training sets together keep this much between stretches, or as much as the predictors take.
constexpr double kKeptBytes = 5e7;

template <class T>
void append(std::vector<T>& to, std::vector<T> more, Index count) {
  std::move(more.begin(), more.begin() + count, std::back_inserter(to));
}

// Returns how many of the lambdas every fold solved.
Index add_scores(const Scores& scores, const Metric& metric, Path& path) {
  const Vector deviances = scores.pooled();
  const Index count = length(deviances);
  append(path.deviances, deviances, count);
  append(path.losses, metric ? metric(scores.links) : deviances, count);
  for (Index fold = 0; fold < length(path.held_out); ++fold) {
    append(path.held_out[fold], scores.held_out[fold].deviances, count);
  }
  return count;
}

}  // namespace

template <class X>
void PathDriver::start_engine(const X& x, const Resamples& resamples, double tolerance) {
  predictors_ = make_predictors(x, problem_, executor_);
  if (predictors_->cols() != problem_.cols()) {
    throw Error("The fit is damaged: its penalties do not match its columns.");
  }
  const Rows& rows = rows_.emplace(Rows{*predictors_, problem_, resamples});
  const Index solves = (length(resamples) + 1) * expected_length();
  engine_ = choose_source(problem_, x, solves) == Source::moments
                ? make_gram_engine(x, rows, executor_)
                : make_row_engine(rows, tolerance, executor_);
}

PathDriver::PathDriver(const Columns& x, const Problem& problem, const Resamples& resamples,
                       Executor& executor, const Vector& lambdas)
    : problem_(problem), executor_(executor), lambdas_(lambdas), dense_(&x) {
  start_engine(x, resamples,
               problem.family->is_least_squares() ? kDenseGaussianTolerance : kTolerance);
}

PathDriver::PathDriver(const SparseColumns& x, const Problem& problem, const Resamples& resamples,
                       Executor& executor, const Vector& lambdas)
    : problem_(problem), executor_(executor), lambdas_(lambdas) {
  start_engine(x, resamples, kTolerance);
}

std::unique_ptr<Scorer> PathDriver::make_scorer(const PathContext& context, TrainingFit& all,
                                                bool wants_links) const {
  if (engine_->folds() == 0) return nullptr;
  const Rows& rows = engine_->rows();
  const bool is_ridge = context.is_direct() && all.null().largest_pull > 0 &&
                        (lambdas_.empty() || lambdas_.back() > 0);
  if (is_ridge && dense_ != nullptr && RidgeLeverage::applies(rows, all.penalty())) {
    return make_leverage_scorer({*dense_, problem_, executor_}, rows, all, wants_links);
  }
  return make_fold_scorer(context, wants_links);
}

Path PathDriver::run(double alpha, const Metric& metric) const {
  const Index fits = engine_->folds() + 1;
  const double kept = std::max(kKeptBytes, 8 * predictors_->cost());
  PathContext context{*engine_, problem_, alpha, executor_,
                      lambdas_.empty() ? kept / static_cast<double>(fits) : 0};
  Relaxation relaxation(*engine_, problem_, static_cast<bool>(metric));
  if (!problem_.gammas.empty()) {
    context.follow = [&](auto&&... arguments) { relaxation.extend(arguments...); };
  }
  executor_.expect(fits * expected_length());
  TrainingFit all(context, kAllRows);
  Path path;
  path.null = all.null();
  path.factors = all.penalty().factors();
  path.held_out.resize(engine_->folds());
  const std::unique_ptr<Scorer> scorer = make_scorer(context, all, static_cast<bool>(metric));
  const std::unique_ptr<Schedule> schedule =
      make_schedule(lambdas_, context, path, all, scorer.get());

  const auto fits_size = [&](const Solution& solution) {
    return static_cast<double>(solution.values.size()) <= problem_.max_size;
  };
  for (bool is_full = false; !path.unsolved && !is_full;) {
    Vector lambdas = schedule->next();
    if (lambdas.empty()) break;
    bool has_paused = false;
    std::vector<Solution> solutions = all.solve(lambdas, [&](const std::vector<Solution>& part) {
      has_paused = !fits_size(part.back()) || schedule->pauses(part);
      return has_paused;
    });
    Index count =
        std::find_if_not(solutions.begin(), solutions.end(), fits_size) - solutions.begin();
    is_full = count < length(solutions);
    if (count < length(lambdas) && !has_paused && !is_full) path.unsolved = lambdas[count];
    solutions.resize(count);
    if (context.follow) context.follow(kAllRows, all.null(), solutions);
    lambdas.resize(count);
    if (scorer && count > 0) count = add_scores(scorer->score(lambdas, solutions), metric, path);
    if (count < length(lambdas)) path.unsolved = lambdas[count];
    append(path.lambdas, std::move(lambdas), count);
    append(path.solutions, std::move(solutions), count);
  }
  path.relaxed = relaxation.finish(length(path.lambdas));
  path.source = engine_->source();
  path.route = all.route();
  if (scorer) path.route.add(scorer->route());
  return path;
}

}  // namespace honestfit::penalized
