#include "core/penalized/path.h"

#include <algorithm>

#include "core/linalg/gram.h"
#include "core/linalg/products.h"
#include "core/loss/loss.h"
#include "core/penalized/gram_engine.h"
#include "core/penalized/lambdas.h"
#include "core/penalized/leverage.h"
#include "core/penalized/newton_engine.h"

namespace honestfit::penalized {
namespace {

// Violations of optimality, relative to lambda: a little inside the 1e-5 and 1e-8 that are
// promised.
constexpr double kTolerance = 8e-6;
constexpr double kDenseGaussianTolerance = 2e-9;
constexpr Index kExtension = 15;
// An extension that lowers the loss by less than this share of it has found it flat.
constexpr double kFlat = 1e-5;
// Past this many coefficients the path goes a stretch at a time, and ends once it overfits.
constexpr Index kCostlySize = 1000;
constexpr Index kStretch = 8;
constexpr double kClearRise = 0.05;
// Solvers are led down in steps no longer than this.
constexpr double kLongestStep = 0.7;

bool never_stop(const std::vector<Solution>& /*path*/) { return false; }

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

}  // namespace

class PathDriver::Run {
 public:
  Run(const PathDriver& driver, double alpha, const Scorer& scorer)
      : driver_(driver),
        problem_(driver.problem_),
        alpha_(alpha),
        scorer_(scorer),
        last_(driver.folds_.size()) {
    if (!scorer) path_.held_out.resize(driver.folds_.size());
  }

  Path run(const Vector& given) {
    std::unique_ptr<PathSolver> solver = driver_.engine_->solver(kAllRows);
    path_.null = solver->fit_null();
    if (!given.empty()) {
      add(given, std::move(solver), never_stop);
      return std::move(path_);
    }
    const Vector lambdas = automatic_lambdas(problem_, path_.null, alpha_);
    const bool may_pause = !driver_.folds_.empty() && !driver_.uses_gram_ && alpha_ > 0;
    bool saturated = false;
    add(lambdas, std::move(solver), [&](const auto& part) {
      saturated = has_saturated(part);
      return saturated || (may_pause && !part.empty() && length(part.back().values) > kCostlySize);
    });
    while (!saturated && !path_.unsolved && path_.lambdas.size() < lambdas.size() &&
           !has_turned_up()) {
      const auto next = lambdas.begin() + length(path_.lambdas);
      add({next, next + std::min(kStretch, lambdas.end() - next)}, nullptr,
          [&](const auto& part) { return saturated = has_saturated(part); });
    }
    for (Vector more = extension(); !more.empty(); more = extension()) {
      add(more, nullptr, never_stop);
    }
    return std::move(path_);
  }

  // Finds the lambda from which every solution has a watched variable, however far the path is
  // extended, and scores the folds to just past it. If the least loss so far is at or after that
  // lambda, so is the whole path's, and the rest need no folds.
  std::optional<Path> run_until_sure(const Vector& given, const Indices& watched) {
    std::unique_ptr<PathSolver> solver = driver_.engine_->solver(kAllRows);
    path_.null = solver->fit_null();
    if (path_.null.largest_pull == 0) return std::nullopt;
    Vector lambdas = given.empty() ? automatic_lambdas(problem_, path_.null, alpha_) : given;
    const Index most = length(lambdas);
    if (given.empty()) {
      const Vector more = lambdas_below(problem_, path_.null, alpha_, lambdas.back());
      lambdas.insert(lambdas.end(), more.begin(), more.end());
    }
    const std::vector<Solution> all = solve(*solver, path_.null, nullptr, lambdas, never_stop);
    const auto lacks = [&](const Solution& solution) {
      const Indices& used = solution.variables;
      return std::find_first_of(used.begin(), used.end(), watched.begin(), watched.end()) ==
             used.end();
    };
    const Index since = all.rend() - std::find_if(all.rbegin(), all.rend(), lacks);
    if (all.size() < lambdas.size() || 2 * since > most || since + 2 > most) return std::nullopt;

    lambdas.resize(since + 2);
    solver = driver_.engine_->solver(kAllRows);
    solver->fit_null();
    add(lambdas, std::move(solver),
        [&](const auto& part) { return given.empty() && has_saturated(part); });
    const bool is_sure = std::min_element(loss_.begin(), loss_.end()) - loss_.begin() >= since;
    return is_sure && !loss_.empty() ? std::optional(std::move(path_)) : std::nullopt;
  }

 private:
  // The training deviance is nearly gone, or has stopped falling. `part` continues the path.
  bool has_saturated(const std::vector<Solution>& part) const {
    if (part.size() < 2 || path_.solutions.size() + part.size() < 5) return false;
    const double null = path_.null.solution.deviance;
    const double now = part.back().deviance;
    return now < 1e-3 * null || part[part.size() - 2].deviance - now < 1e-5 * (null - now);
  }

  // The loss has risen at every one of the last lambdas, and is clearly above its least.
  bool has_turned_up() const {
    if (length(loss_) <= kStretch) return false;
    const double least = *std::min_element(loss_.begin(), loss_.end());
    return std::is_sorted(loss_.end() - kStretch - 1, loss_.end()) &&
           loss_.back() > least + kClearRise * std::abs(least);
  }

  Vector extension() const {
    const Index size = length(loss_);
    if (size < 5 || path_.unsolved) return {};
    if (std::min_element(loss_.begin(), loss_.end()) != loss_.end() - 1) return {};
    const double gain = loss_[std::max<Index>(size - 1 - kExtension, 0)] - loss_.back();
    if (!(gain > kFlat * std::abs(loss_.back()))) return {};
    return lambdas_below(problem_, path_.null, alpha_, path_.lambdas.back(), kExtension);
  }

  // One training set's solutions. `from` is where it left off, if this extends the path. Where a
  // step is long, unreported penalties are solved on the way.
  std::vector<Solution> solve(PathSolver& solver, const NullFit& null, const Solution* from,
                              const Vector& lambdas, const StopRule& stop) const {
    const double natural = natural_lambda(problem_, null, alpha_);
    const auto is_null = [&](double lambda) {
      return lambda >= kNullLambda * natural ||
             penalty_at(problem_, null, alpha_, lambda).lasso >= null.largest_pull * (1 - 1e-12);
    };
    const Index nulls = std::find_if_not(lambdas.begin(), lambdas.end(), is_null) - lambdas.begin();
    std::vector<Solution> solutions(nulls, null.solution);
    if (nulls == length(lambdas)) return solutions;

    double previous = natural / std::max(alpha_, kLeastAlpha);
    if (from != nullptr) {
      solver.resume(*from);
      previous = std::min(previous, path_.lambdas.back());
    }
    const bool is_direct = alpha_ == 0 && problem_.family->is_least_squares();
    std::vector<Penalty> penalties;
    std::vector<bool> reported;
    for (Index k = nulls; k < length(lambdas); ++k) {
      const double lowest = std::max(lambdas[k], kFloor * natural);
      for (previous *= kLongestStep; previous > lowest && !is_direct; previous *= kLongestStep) {
        penalties.push_back(penalty_at(problem_, null, alpha_, previous));
        reported.push_back(false);
      }
      penalties.push_back(penalty_at(problem_, null, alpha_, lambdas[k]));
      reported.push_back(true);
      previous = std::min(lambdas[k], previous / kLongestStep);
    }
    Index counted = 0;
    std::vector<Solution> solved = solver.solve(penalties, [&](const std::vector<Solution>& path) {
      for (; counted < length(path); ++counted)
        driver_.executor_.advance(reported[counted] ? 1 : 0);
      return stop(path);
    });
    for (Index k = 0; k < length(solved); ++k) {
      if (reported[k]) solutions.push_back(std::move(solved[k]));
    }
    return solutions;
  }

  std::vector<Solution> solve_fold(Index fold, const Solution* from, const Vector& lambdas) const {
    const std::unique_ptr<PathSolver> solver = driver_.engine_->solver(fold);
    const NullFit null = solver->fit_null();
    return solve(*solver, null, path_.lambdas.empty() ? nullptr : from, lambdas, never_stop);
  }

  Vector held_out_deviance(Index fold, const std::vector<Solution>& solutions) const {
    if (auto deviances = driver_.engine_->held_out_deviance(fold, solutions)) return *deviances;
    loss::HeldOutLoss held_out(problem_, {driver_.folds_[fold], {}});
    const Links links = driver_.links(held_out.rows(), solutions);
    Vector deviances;
    for (Index k = 0; k < length(solutions); ++k) {
      deviances.push_back(held_out.deviance(links.col(k * problem_.responses), links.stride()));
    }
    return deviances;
  }

  /// By fold: links if there is a scorer, and otherwise deviances. `count` lambdas were solved.
  struct HeldOut {
    std::vector<Links> links;
    std::vector<Vector> deviances;
    Index count;
  };

  void score_folds(const Vector& lambdas, HeldOut& scored) {
    const Index folds = length(driver_.folds_);
    std::vector<Index> counts(folds);
    const auto cols = static_cast<double>(driver_.predictors_->cols());
    const double cost = 4 * driver_.predictors_->cost() + 100 * cols * std::min(cols, 100.0);
    driver_.executor_.for_each(folds, cost * static_cast<double>(folds), [&](Index fold, int) {
      std::vector<Solution> fitted = solve_fold(fold, &last_[fold], lambdas);
      counts[fold] = length(fitted);
      // The candidates past an unsolved one are scored with the rest, and then dropped.
      fitted.resize(lambdas.size(), path_.null.solution);
      if (scorer_) {
        scored.links[fold] = driver_.links(driver_.folds_[fold], fitted);
      } else {
        scored.deviances[fold] = held_out_deviance(fold, fitted);
      }
      last_[fold] = std::move(fitted.back());
    });
    for (const Index count : counts) scored.count = std::min(scored.count, count);
  }

  // A row's residual when it is left out is its residual over one less its leverage.
  void score_by_leverage(const Vector& lambdas, const std::vector<Solution>& solutions,
                         HeldOut& scored) {
    if (!leverage_) leverage_.emplace(*driver_.leave_one_out_, problem_, driver_.executor_);
    Vector ridges;
    for (const double lambda : lambdas) {
      ridges.push_back(penalty_at(problem_, path_.null, 0, lambda).ridge);
    }
    const Matrix<double> complements = leverage_->complements(ridges);
    const Links fitted = driver_.links(training_rows(length(problem_.y), {}), solutions);
    for (Index fold = 0; fold < length(driver_.folds_); ++fold) {
      const int row = driver_.folds_[fold].front();
      const double y = problem_.y[row] - problem_.offset[row];
      if (scorer_) scored.links[fold] = Links(1, length(lambdas));
      for (Index k = 0; k < length(lambdas); ++k) {
        const double residual = (y - fitted(row, k)) / complements(row, k);
        if (scorer_) scored.links[fold](0, k) = y - residual;
        scored.deviances[fold].push_back(problem_.weights[row] * residual * residual);
      }
    }
  }

  // Appends lambdas to the path: all rows first, which may end it early, and then the folds.
  void add(Vector lambdas, std::unique_ptr<PathSolver> solver, const StopRule& stop) {
    Executor& executor = driver_.executor_;
    const Index folds = length(driver_.folds_);
    executor.expect(length(lambdas) * (folds + 1));
    std::vector<Solution> solutions = solver
                                          ? solve(*solver, path_.null, nullptr, lambdas, stop)
                                          : solve_fold(kAllRows, &path_.solutions.back(), lambdas);
    solver.reset();
    if (solutions.size() < lambdas.size() && !stop(solutions)) {
      path_.unsolved = lambdas[solutions.size()];
    }
    executor.expect((length(solutions) - length(lambdas)) * (folds + 1));
    lambdas.resize(solutions.size());
    if (lambdas.empty()) return;

    HeldOut scored{std::vector<Links>(folds), std::vector<Vector>(folds), length(lambdas)};
    if (driver_.leave_one_out_ != nullptr && alpha_ == 0 && lambdas.back() > 0 &&
        path_.null.largest_pull > 0) {
      score_by_leverage(lambdas, solutions, scored);
    } else {
      score_folds(lambdas, scored);
    }
    const auto& [links, deviances, count] = scored;
    if (count < length(lambdas)) path_.unsolved = lambdas[count];

    path_.lambdas.insert(path_.lambdas.end(), lambdas.begin(), lambdas.begin() + count);
    std::move(solutions.begin(), solutions.begin() + count, std::back_inserter(path_.solutions));
    if (folds == 0) return;
    Vector loss = scorer_ ? scorer_(links) : Vector(lambdas.size());
    for (Index fold = 0; fold < folds && !scorer_; ++fold) {
      add_scaled(1, deviances[fold], loss);
      Vector& held_out = path_.held_out[fold];
      held_out.insert(held_out.end(), deviances[fold].begin(), deviances[fold].begin() + count);
    }
    loss_.insert(loss_.end(), loss.begin(), loss.begin() + count);
  }

  const PathDriver& driver_;
  const Problem& problem_;
  double alpha_;
  const Scorer& scorer_;
  Path path_;
  Vector loss_;
  /// Each fold's latest solution.
  std::vector<Solution> last_;
  std::optional<RidgeLeverage> leverage_;
};

PathDriver::PathDriver(std::unique_ptr<Predictors> predictors, const Problem& problem,
                       const Folds& folds, Executor& executor, const Vector& lambdas)
    : problem_(problem),
      folds_(folds),
      executor_(executor),
      lambdas_(lambdas),
      predictors_(std::move(predictors)) {}

PathDriver::PathDriver(const Columns& x, const Problem& problem, const Folds& folds,
                       Executor& executor, const Vector& lambdas)
    : PathDriver(make_predictors(x, problem, executor), problem, folds, executor, lambdas) {
  const bool is_gaussian = problem.family->is_least_squares();
  if (is_gaussian && RidgeLeverage::applies(x, problem, folds)) leave_one_out_ = &x;
  uses_gram_ = is_gaussian &&
               suits_gram(x, length(folds) + 1, lambdas.empty() ? kPathLength : length(lambdas));
  const double tolerance = is_gaussian ? kDenseGaussianTolerance : kTolerance;
  engine_ = uses_gram_ ? make_gram_engine(x, problem, folds, executor)
                       : make_newton_engine(*predictors_, problem, folds, tolerance, executor);
}

PathDriver::PathDriver(const SparseColumns& x, const Problem& problem, const Folds& folds,
                       Executor& executor, const Vector& lambdas)
    : PathDriver(make_predictors(x, problem, executor), problem, folds, executor, lambdas) {
  uses_gram_ = problem.family->is_least_squares() && suits_gram(x);
  engine_ = uses_gram_ ? make_gram_engine(x, problem, folds, executor)
                       : make_newton_engine(*predictors_, problem, folds, kTolerance, executor);
}

Path PathDriver::run(double alpha, const Scorer& scorer) const {
  if (predictors_->cols() != length(problem_.penalty_factor)) {
    throw Error("The fit is damaged: its penalties do not match its columns.");
  }
  return Run(*this, alpha, scorer).run(lambdas_);
}

Path PathDriver::run_watching(double alpha, const Indices& watched) const {
  const Scorer deviance;
  if (uses_gram_ && !folds_.empty() && !watched.empty()) {
    if (auto path = Run(*this, alpha, deviance).run_until_sure(lambdas_, watched))
      return std::move(*path);
  }
  return run(alpha, deviance);
}

Links PathDriver::links(const Indices& rows, const std::vector<Solution>& solutions) const {
  const int responses = problem_.responses;
  Links links(length(rows), length(solutions) * responses);
  for (Index k = 0; k < links.cols(); ++k) {
    std::fill_n(links.col(k), rows.size(), solutions[k / responses].intercepts[k % responses]);
  }
  predictors_->add_links(rows, solutions, links);
  return links;
}

}  // namespace honestfit::penalized
