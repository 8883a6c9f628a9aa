#include "core/penalized/path.h"

#include <algorithm>

#include "core/linalg/products.h"
#include "core/penalized/gram_engine.h"
#include "core/penalized/newton_engine.h"

namespace honestfit::penalized {
namespace {

// Violations of optimality, relative to lambda: a little inside the 1e-5 and 1e-8 that are
// promised.
constexpr double kTolerance = 8e-6;
constexpr double kDenseGaussianTolerance = 2e-9;
// The training sets together keep this much between stretches, or as much as the predictors take.
constexpr double kKeptBytes = 5e7;

// A Gram matrix costs rows * cols^2 / 2 once. A working set costs each fit a few passes over the
// matrix and the Gram of its own columns.
bool suits_gram(const Columns& x, Index fits, Index lambda_count) {
  if (x.cols() > 5000) return false;
  const bool is_narrow =
      x.cols() <= std::max({Index{128}, x.rows, std::min<Index>(2 * x.rows, 500)});
  return is_narrow && x.cols() <= 1000 + 20 * fits * lambda_count;
}

// Compares the two engines' nanoseconds for one path, as fitted to timings.
bool suits_gram(const SparseColumns& x) {
  if (x.cols > std::min<Index>(x.rows, 3000)) return false;
  Vector counts(x.rows);
  for (int k = 0; k < x.start[x.cols]; ++k) ++counts[x.row[k]];
  const auto rows = static_cast<double>(x.rows);
  const auto cols = static_cast<double>(x.cols);
  return dot(counts, counts) / 2 + cols * cols * (15 + cols / 100) <
         60.0 * x.start[x.cols] + 1300 * rows + 10000 * cols;
}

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

PathDriver::PathDriver(std::unique_ptr<Predictors> predictors, const Problem& problem,
                       const Resamples& resamples, Executor& executor, const Vector& lambdas)
    : problem_(problem),
      executor_(executor),
      lambdas_(lambdas),
      predictors_(std::move(predictors)),
      rows_({*predictors_, problem, resamples}) {
  if (predictors_->cols() != length(problem.penalty_factor)) {
    throw Error("The fit is damaged: its penalties do not match its columns.");
  }
}

PathDriver::PathDriver(const Columns& x, const Problem& problem, const Resamples& resamples,
                       Executor& executor, const Vector& lambdas)
    : PathDriver(make_predictors(x, problem, executor), problem, resamples, executor, lambdas) {
  const bool is_gaussian = problem.family->is_least_squares();
  if (is_gaussian && RidgeLeverage::applies(x, problem, resamples)) leave_one_out_ = &x;
  const Index count = lambdas.empty() ? kPathLength : length(lambdas);
  const double tolerance = is_gaussian ? kDenseGaussianTolerance : kTolerance;
  engine_ = is_gaussian && suits_gram(x, length(resamples) + 1, count)
                ? make_gram_engine(x, *rows_, executor)
                : make_newton_engine(*rows_, tolerance, executor);
}

PathDriver::PathDriver(const SparseColumns& x, const Problem& problem, const Resamples& resamples,
                       Executor& executor, const Vector& lambdas)
    : PathDriver(make_predictors(x, problem, executor), problem, resamples, executor, lambdas) {
  engine_ = problem.family->is_least_squares() && suits_gram(x)
                ? make_gram_engine(x, *rows_, executor)
                : make_newton_engine(*rows_, kTolerance, executor);
}

PathDriver::PathDriver(FoldMoments moments, const Problem& problem, Executor& executor,
                       const Vector& lambdas)
    : problem_(problem), executor_(executor), lambdas_(lambdas) {
  if (moments.cols() != length(problem.penalty_factor) + 1) {
    throw Error("The moments do not match the columns.");
  }
  engine_ = make_gram_engine(std::move(moments), problem, executor);
}

std::unique_ptr<Scorer> PathDriver::make_scorer(const PathContext& context, TrainingFit& all,
                                                bool wants_links) const {
  if (engine_->folds() == 0) return nullptr;
  const Rows* rows = rows_ ? &*rows_ : nullptr;
  if (wants_links && rows == nullptr) throw Error("This metric needs the rows.");
  const bool is_penalized =
      all.null().largest_pull > 0 && (lambdas_.empty() || lambdas_.back() > 0);
  if (leave_one_out_ != nullptr && rows != nullptr && context.alpha == 0 && is_penalized) {
    return make_leverage_scorer({*leave_one_out_, problem_, executor_}, *rows, all, wants_links);
  }
  return make_fold_scorer(context, wants_links ? rows : nullptr);
}

Path PathDriver::run(double alpha, const Metric& metric) const {
  const Index fits = engine_->folds() + 1;
  const double kept = std::max(kKeptBytes, predictors_ ? 8 * predictors_->cost() : 0);
  const PathContext context{*engine_, problem_, alpha, executor_,
                            lambdas_.empty() ? kept / static_cast<double>(fits) : 0};
  executor_.expect(fits * (lambdas_.empty() ? kPathLength : length(lambdas_)));
  TrainingFit all(context, kAllRows);
  Path path;
  path.null = all.null();
  path.held_out.resize(engine_->folds());
  const std::unique_ptr<Scorer> scorer = make_scorer(context, all, static_cast<bool>(metric));
  const std::unique_ptr<Schedule> schedule =
      make_schedule(lambdas_, context, path, all, scorer.get());

  while (!path.unsolved) {
    Vector lambdas = schedule->next();
    if (lambdas.empty()) break;
    bool has_paused = false;
    std::vector<Solution> solutions = all.solve(lambdas, [&](const std::vector<Solution>& part) {
      has_paused = schedule->pauses(part);
      return has_paused;
    });
    Index count = length(solutions);
    if (count < length(lambdas) && !has_paused) path.unsolved = lambdas[count];
    lambdas.resize(count);
    if (scorer && count > 0) count = add_scores(scorer->score(lambdas, solutions), metric, path);
    if (count < length(lambdas)) path.unsolved = lambdas[count];
    append(path.lambdas, std::move(lambdas), count);
    append(path.solutions, std::move(solutions), count);
  }
  return path;
}

}  // namespace honestfit::penalized
