#include "core/penalized/gram_engine.h"

#include "core/linalg/gram.h"
#include "core/linalg/products.h"
#include "core/parallel/pool.h"
#include "core/penalized/active_set.h"
#include "core/penalized/ridge.h"

namespace honestfit::penalized {
namespace {

constexpr double kRelativeTolerance = 1e-10;
constexpr double kRounding = 1e-14;

struct Workspace {
  Matrix<double> hessian;
  UpdatedCholesky factor;
};

class GramSolver final : public PathSolver {
 public:
  GramSolver(const FoldGrams& grams, Index fold, const Problem& problem,
             Pool<Workspace>& workspaces, Executor& executor)
      : executor_(executor),
        workspace_(workspaces),
        solver_(executor, std::move(workspace_->factor)),
        count_(length(grams.shift()) - 1) {
    Matrix<double>& spare = workspace_->hessian;
    Moments moments =
        fold == kAllRows ? grams.all(std::move(spare)) : grams.training(fold, std::move(spare));
    weight_ = moments.weight;
    Matrix<double>& cross = moments.cross;
    Vector mean = moments.mean;
    add_scaled(1, grams.shift(), mean);
    Vector inverse(count_);
    for (Index j = 0; j < count_; ++j) {
      columns_.push_back(scale_column(problem, j, mean[j], cross(j, j) / weight_));
      inverse[j] = columns_[j].inverse;
      scales_.push_back(inverse[j] > 0 ? columns_[j].variable : VariableScale{1, 1});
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
    solver_.hessian() = std::move(cross);
    solver_.grow(scales_);
    solver_.recenter(solver_.beta(), target_);
  }

  ~GramSolver() override {
    workspace_->hessian = std::move(solver_.hessian());
    workspace_->factor = solver_.release_factor();
  }

  NullFit fit_null() override {
    null_.weight = weight_;
    null_.outcome_scale = std::sqrt(total_);
    solver_.solve(kNullPenalty, {0, kRounding * null_.outcome_scale});
    for (Index j = 0; j < count_; ++j) {
      const double pull = std::abs(solver_.pull()[j]);
      if (scales_[j].factor == 0 || pull <= 100 * kRounding * null_.outcome_scale) continue;
      null_.largest_pull = std::max(null_.largest_pull, pull / scales_[j].lasso({1, 0}));
    }
    null_.solution = solution();
    return null_;
  }

  void resume(const Solution& solution) override {
    Vector beta(count_);
    for (Index k = 0; k < length(solution.variables); ++k) {
      beta[solution.variables[k]] = solution.values[k] / columns_[solution.variables[k]].inverse;
    }
    solver_.restart(beta);
    solver_.recenter(Vector(count_), target_);
  }

  std::vector<Solution> solve(const std::vector<Penalty>& penalties,
                              const StopRule& stop) override {
    if (suits_ridge_path(scales_, penalties)) return solve_ridge(penalties, stop);
    std::vector<Solution> path;
    path.reserve(penalties.size());
    for (const Penalty& penalty : penalties) {
      if (count_ > 64) executor_.checkpoint();
      const Tolerance tolerance{kRelativeTolerance * tolerance_scale(penalty, null_),
                                kRounding * null_.outcome_scale};
      if (!solver_.solve(penalty, tolerance)) break;
      path.push_back(solution());
      if (stop(path)) break;
    }
    return path;
  }

 private:
  std::vector<Solution> solve_ridge(const std::vector<Penalty>& penalties, const StopRule& stop) {
    const std::vector<const double*> hessian = solver_.hessian().columns(0, count_);
    const auto product = [&](const Vector& v, Vector& out) {
      std::fill(out.begin(), out.end(), 0.0);
      add_product(count_, hessian.data(), count_, v.data(), 0, 1, out.data(), 0);
    };
    const Matrix<double> betas = solve_ridge_path(product, target_, scales_, penalties, executor_);
    std::vector<Solution> path;
    Vector pull(count_);
    Indices usable;
    for (int j = 0; j < count_; ++j) {
      if (columns_[j].inverse > 0) usable.push_back(j);
    }
    for (Index k = 0; k < length(penalties); ++k) {
      for (Index j = 0; j < count_; ++j) pull[j] = scales_[j].ridge(penalties[k]) * betas(j, k);
      path.push_back(solution(usable, betas.col(k), pull));
      if (stop(path)) break;
    }
    return path;
  }

  // With pull = c - Hb, the mean squared residual is y'y - b'(c + pull).
  Solution solution(const Indices& variables, const double* beta, const Vector& pull) const {
    Solution solution{variables, Vector(variables.size()), {}, 0};
    double intercept = center_;
    double deviance = total_;
    for (Index k = 0; k < length(variables); ++k) {
      const int j = variables[k];
      const double slope = beta[j] * columns_[j].inverse;
      solution.values[k] = slope;
      intercept -= slope * columns_[j].center;
      deviance -= beta[j] * (target_[j] + pull[j]);
    }
    solution.intercepts = {intercept};
    solution.deviance = std::max(deviance, 0.0);
    return solution;
  }

  Solution solution() const {
    return solution(solver_.active(), solver_.beta().data(), solver_.pull());
  }

  Executor& executor_;
  Pool<Workspace>::Lease workspace_;
  ActiveSetSolver solver_;
  Index count_;
  double weight_ = 0;
  double center_ = 0;
  double total_ = 0;
  std::vector<ColumnScale> columns_;
  std::vector<VariableScale> scales_;
  Vector target_;
  NullFit null_;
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
  GramEngine(const X& x, const Problem& problem, const Folds& folds, Executor& executor)
      : problem_(problem),
        executor_(executor),
        y_(less_offset(problem)),
        grams_(source_of(x, y_, problem.weights, executor), problem.weights, folds, executor) {}

  std::unique_ptr<PathSolver> solver(Index fold) const override {
    return std::make_unique<GramSolver>(grams_, fold, problem_, workspaces_, executor_);
  }

  std::optional<Vector> held_out_deviance(Index fold,
                                          const std::vector<Solution>& path) const override {
    const Vector& shift = grams_.shift();
    const Index outcome = length(shift) - 1;
    Matrix<double> residuals(outcome + 2, length(path));
    for (Index k = 0; k < length(path); ++k) {
      double constant = shift[outcome] - path[k].intercepts[0];
      for (Index i = 0; i < length(path[k].variables); ++i) {
        residuals(path[k].variables[i], k) = -path[k].values[i];
        constant -= path[k].values[i] * shift[path[k].variables[i]];
      }
      residuals(outcome, k) = 1;
      residuals(outcome + 1, k) = constant;
    }
    return grams_.held_out_squares(fold, residuals);
  }

 private:
  const Problem& problem_;
  Executor& executor_;
  Vector y_;
  FoldGrams grams_;
  mutable Pool<Workspace> workspaces_;
};

}  // namespace

std::unique_ptr<Engine> make_gram_engine(const Columns& x, const Problem& problem,
                                         const Folds& folds, Executor& executor) {
  return std::make_unique<GramEngine>(x, problem, folds, executor);
}

std::unique_ptr<Engine> make_gram_engine(const SparseColumns& x, const Problem& problem,
                                         const Folds& folds, Executor& executor) {
  return std::make_unique<GramEngine>(x, problem, folds, executor);
}

}  // namespace honestfit::penalized
