#include "core/penalized/engines/gram_engine.h"

#include "core/linalg/products.h"
#include "core/parallel/pool.h"
#include "core/penalized/engines/route.h"
#include "core/penalized/solvers/lanczos.h"

namespace honestfit::penalized {
namespace {

constexpr double kRelativeTolerance = 1e-10;
constexpr double kRounding = 1e-14;

class GramSolver final : public PathSolver {
 public:
  GramSolver(const FoldMoments& folds, Index fold, const Problem& problem, const Penalty& penalty,
             const Rows& rows, Pool<Workspace>& workspaces, Executor& executor)
      : problem_(problem),
        penalty_(penalty),
        executor_(executor),
        rows_(rows),
        fold_(fold),
        workspace_(workspaces),
        solver_(penalty.solver(*workspace_, executor)),
        count_(folds.cols() - 1) {
    Matrix<double>& spare = workspace_->hessian;
    Moments moments =
        fold == kAllRows ? folds.all(std::move(spare)) : folds.training(fold, std::move(spare));
    weight_ = moments.weight;
    Matrix<double>& cross = moments.cross;
    Vector mean = moments.origin;
    add_scaled(1, moments.offset, mean);
    Vector inverse(count_);
    for (Index j = 0; j < count_; ++j) {
      columns_.push_back(
          scale_column(problem, penalty.factors()[j], mean[j], cross(j, j) / weight_));
      inverse[j] = columns_[j].inverse;
      variables_.columns.push_back(static_cast<int>(j));
      variables_.scales.push_back(inverse[j] > 0 ? columns_[j].variable : VariableScale{1, 1});
    }
    for (Index j = 0; j <= count_ && !problem.intercept; ++j) {
      add_scaled(count_ + 1, weight_ * mean[j], mean.data(), cross.col(j));
    }
    center_ = problem.intercept ? mean[count_] : 0;
    total_ = cross(count_, count_) / weight_;
    for (Index j = 0; j <= count_; ++j) {
      multiply(count_, cross.col(j), inverse.data(), cross.col(j));
      standardize(count_, cross.col(j), 0, (j < count_ ? inverse[j] : 1) / weight_, cross.col(j));
    }
    target_.assign(cross.col(count_), cross.col(count_) + count_);
    spare = std::move(cross);
    solver_->grow(variables_);
    solver_->recenter(Vector(count_), target_);
  }

  NullFit fit_null() override {
    const double spread = std::sqrt(total_);
    const double floor = kRounding * spread;
    solver_->solve({kNullStrength, {0, floor}});
    return {solution(solver_->active(), solver_->beta(), solver_->pull()),
            first_entry(penalty_, variables_, solver_->pull(), 100 * floor),
            rows_.observations(fold_),
            weight_,
            spread,
            {kRelativeTolerance, floor}};
  }

  void resume(const Solution& solution) override {
    Vector beta(count_);
    for (Index k = 0; k < length(solution.variables); ++k) {
      beta[solution.variables[k]] = solution.values[k] / columns_[solution.variables[k]].inverse;
    }
    solver_->restart(beta);
    solver_->recenter(Vector(count_), target_);
  }

  double bytes() const override { return 16 * static_cast<double>(count_ * count_); }

  std::vector<Solution> solve(const std::vector<Goal>& goals, const StopRule& stop) override {
    std::vector<Solution> path;
    path.reserve(goals.size());
    const auto accept = [&](Solution solution, Method method, double violation) {
      solution.method = method;
      solution.violation = violation;
      path.push_back(std::move(solution));
      return !stop(path);
    };
    const auto is_ridge = [&](const Goal& goal) {
      return choose_method({problem_, penalty_, variables_, goal.strength}) == Method::lanczos;
    };
    const Index ridges = std::partition_point(goals.begin(), goals.end(), is_ridge) - goals.begin();
    if (ridges > 0) {
      Indices usable;
      for (int j = 0; j < count_; ++j) {
        if (columns_[j].inverse > 0) usable.push_back(j);
      }
      const auto accept_ridge = [&](const Vector& beta, const Vector& pull, double violation) {
        return accept(solution(usable, beta, pull), Method::lanczos, violation);
      };
      if (!lanczos().run(goals.data(), ridges, accept_ridge)) return path;
    }
    for (Index k = ridges; k < length(goals); ++k) {
      if (count_ > 64) executor_.checkpoint();
      if (!solver_->solve(goals[k])) break;
      const Vector& beta = solver_->beta();
      const Vector& pull = solver_->pull();
      const double violation = penalty_.violation(variables_, beta, pull, goals[k], 0);
      if (!accept(solution(solver_->active(), beta, pull), Method::active_set, violation)) break;
    }
    return path;
  }

 private:
  Lanczos& lanczos() {
    if (lanczos_) return *lanczos_;
    const auto product = [size = count_, hessian = workspace_->hessian.columns(0, count_)](
                             const Vector& v, Vector& out) {
      std::fill(out.begin(), out.end(), 0.0);
      add_product(size, hessian.data(), size, v.data(), 0, 1, out.data(), 0);
    };
    return lanczos_.emplace(product, variables_, target_, executor_);
  }

  // With pull = c - Hb, the mean squared residual is y'y - b'(c + pull).
  Solution solution(const Indices& variables, const Vector& beta, const Vector& pull) const {
    Solution solution{variables, Vector(variables.size()), {}, 0, {}, 0};
    double intercept = center_;
    double deviance = total_;
    double terms = total_;
    for (Index k = 0; k < length(variables); ++k) {
      const int j = variables[k];
      const double slope = beta[j] * columns_[j].inverse;
      solution.values[k] = slope;
      intercept -= slope * columns_[j].center;
      deviance -= beta[j] * (target_[j] + pull[j]);
      terms += beta[j] * beta[j];
    }
    solution.intercepts = {intercept};
    solution.deviance = std::max(deviance, 0.0);
    if (deviance < kCancelled * terms) {
      solution.deviance = rows_.held_out({rows_.training(fold_), {}}, {solution}).deviances[0];
      solution.deviance /= weight_;
    }
    return solution;
  }

  const Problem& problem_;
  const Penalty& penalty_;
  Executor& executor_;
  const Rows& rows_;
  Index fold_;
  Pool<Workspace>::Lease workspace_;
  std::unique_ptr<QuadraticSolver> solver_;
  std::optional<Lanczos> lanczos_;
  Index count_;
  double weight_ = 0;
  double center_ = 0;
  double total_ = 0;
  std::vector<ColumnScale> columns_;
  Variables variables_;
  Vector target_;
};

Vector less_offset(const Problem& problem) {
  Vector y = problem.y;
  add_scaled(-1, problem.offset, y);
  return y;
}

std::unique_ptr<GramSource> source_of(Columns x, const Vector& y, const Vector& weights,
                                      Executor& executor) {
  x.data.push_back(y.data());
  return dense_source(std::move(x), weights, executor);
}

std::unique_ptr<GramSource> source_of(const SparseColumns& x, const Vector& y,
                                      const Vector& weights, Executor& executor) {
  return sparse_source(x, y, weights, executor);
}

class GramEngine final : public Engine {
 public:
  template <class X>
  GramEngine(const X& x, const Rows& rows, Executor& executor)
      : problem_(rows.problem),
        rows_(rows),
        executor_(executor),
        y_(less_offset(problem_)),
        moments_(source_of(x, y_, problem_.weights, executor), problem_.rows(), rows.resamples) {}

  const Rows& rows() const override { return rows_; }
  Index folds() const override { return moments_.folds(); }
  Moments moments() const override { return moments_.all(); }
  Source source() const override { return Source::moments; }

  std::optional<Moments> held_moments(Index fold) const override {
    return fold == kAllRows ? moments_.all() : moments_.training(fold);
  }

  std::unique_ptr<PathSolver> solver(Index fold, const Penalty& penalty) const override {
    return std::make_unique<GramSolver>(moments_, fold, problem_, penalty, rows_, workspaces_,
                                        executor_);
  }

  // The squared residuals are those about their mean, and that mean's own.
  HeldOut held_out(Index fold, const std::vector<Solution>& path) const override {
    const Moments all = fold == kAllRows ? moments_.all() : Moments();
    const Moments* moments = fold == kAllRows ? &all : moments_.held_out(fold);
    if (moments == nullptr) return rows_.held_out(fold, path);
    const Index outcome = moments->cols() - 1;
    Matrix<double> residuals(outcome + 1, length(path));
    Vector means(path.size());
    Vector terms(path.size(), moments->cross(outcome, outcome));
    for (Index k = 0; k < length(path); ++k) {
      residuals(outcome, k) = 1;
      means[k] = moments->mean(outcome) - path[k].intercepts[0];
      for (Index i = 0; i < length(path[k].variables); ++i) {
        const int j = path[k].variables[i];
        const double slope = path[k].values[i];
        residuals(j, k) = -slope;
        means[k] -= slope * moments->mean(j);
        terms[k] += slope * slope * moments->cross(j, j);
      }
    }
    Vector squares = moments->squares(residuals);
    for (Index k = 0; k < length(path); ++k) {
      squares[k] += moments->weight * means[k] * means[k];
      if (squares[k] < kCancelled * terms[k]) {
        return rows_.held_out(fold, path);
      }
    }
    return {squares, moments->weight};
  }

 private:
  const Problem& problem_;
  const Rows& rows_;
  Executor& executor_;
  Vector y_;
  FoldMoments moments_;
  mutable Pool<Workspace> workspaces_;
};

}  // namespace

std::unique_ptr<Engine> make_gram_engine(const Columns& x, const Rows& rows, Executor& executor) {
  return std::make_unique<GramEngine>(x, rows, executor);
}

std::unique_ptr<Engine> make_gram_engine(const SparseColumns& x, const Rows& rows,
                                         Executor& executor) {
  return std::make_unique<GramEngine>(x, rows, executor);
}

}  // namespace honestfit::penalized
