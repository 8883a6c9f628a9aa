#include "core/penalized/engines/row_engine.h"

#include "core/linalg/products.h"
#include "core/parallel/pool.h"
#include "core/penalized/engines/route.h"
#include "core/penalized/solvers/lanczos.h"
#include "core/penalized/solvers/lockstep.h"
#include "core/penalized/solvers/screening.h"
#include "core/penalized/solvers/subspace.h"

namespace honestfit::penalized {
namespace {

constexpr double kRounding = 2e-14;

/// Hands one working set from method to method. Only the one that has it is kept.
class RowSolver final : public PathSolver {
 public:
  RowSolver(const Rows& rows, Index fold, const Penalty& penalty, double tolerance,
            Pool<Workspace>& workspaces, Executor& executor)
      : executor_(executor),
        tolerance_(tolerance),
        observations_(rows.observations(fold)),
        workspace_(workspaces),
        set_(rows.predictors, rows.problem, penalty, rows.training(fold)) {}

  NullFit fit_null() override {
    const loss::Loss& loss = set_.loss();
    NullFit null{{},
                 0,
                 observations_,
                 loss.total_weight(),
                 loss.link_scale(),
                 {tolerance_, kRounding * loss.spread()}};
    newton_.emplace(set_, set_.problem().intercept ? loss.first_intercepts() : Vector(),
                    *workspace_, executor_);
    Newton& newton = newton_->newton();
    if (!loss.is_degenerate() && loss.spread() > 0) {
      fit_unpenalized({kNullStrength, {0, 100 * null.tolerance.floor}});
      // Bounds only say where to look: the pulls of the columns admitted are exact.
      while (newton_->admit_highest(null.largest_pull)) {
        null.largest_pull = first_entry(set_.penalty(), set_.variables(), newton.point().pull,
                                        1000 * null.tolerance.floor);
      }
    }
    last_ = null.solution = set_.solution(newton.point().beta, newton.point().deviance, {}, 0);
    return null;
  }

  void resume(const Solution& solution) override {
    last_ = solution;
    set_.adopt(solution);
  }

  std::vector<Solution> solve(const std::vector<Goal>& goals, const StopRule& stop) override {
    std::vector<Solution> path;
    for (bool goes_on = true; goes_on && path.size() < goals.size();) {
      const Goal& goal = goals[path.size()];
      if (goal.strength.lasso == 0) admit(set_.outside());
      const Method method = choose_method(situation(goal));
      if (method != Method::lanczos) lanczos_.reset();
      if (method != Method::subspace) subspace_.reset();
      if (method != Method::lockstep) lockstep_.reset();
      switch (method) {
        case Method::lanczos:
          goes_on = solve_by_lanczos(goals, stop, path);
          break;
        case Method::lockstep:
          goes_on = solve_in_lockstep(goals, stop, path);
          break;
        case Method::subspace:
          goes_on = solve_in_subspace(goals, stop, path);
          break;
        default:
          goes_on = solve_by_newton(goals, stop, path);
      }
      if (!path.empty()) last_ = path.back();
    }
    return path;
  }

  double bytes() const override {
    const auto hessian = static_cast<double>(newton_ ? newton_->newton().model_size() : 0);
    const auto vectors = static_cast<double>(set_.responses() * set_.loss().rows() + set_.size());
    return set_.block().bytes() + 16 * hessian * hessian + (lockstep_ ? 400 : 100) * vectors +
           (lanczos_ ? lanczos_->bytes() : 0) + (subspace_ ? subspace_->bytes() : 0) +
           40 * static_cast<double>(set_.problem().cols());
  }

 private:
  Situation situation(const Goal& goal) const {
    const std::optional<Method> last = lockstep_ ? std::optional(Method::lockstep) : std::nullopt;
    return {set_.problem(),       set_.penalty(), set_.variables(), goal.strength, &set_,
            length(last_.values), last,           yielded_};
  }

  void admit(const Indices& columns) {
    if (columns.empty()) return;
    if (newton_) {
      newton_->newton().admit(columns);
    } else {
      lockstep_.reset();
      set_.admit(columns, {});
    }
  }

  void fit_unpenalized(const Goal& goal) {
    Indices columns;
    for (int column = 0; column < set_.problem().cols(); ++column) {
      if (set_.penalty().factors()[column] == 0) columns.push_back(column);
    }
    admit(columns);
    Newton& newton = newton_->newton();
    const auto accept = [&](const Point& point, double /*violation*/) {
      newton.start_at(point.beta);
      return true;
    };
    Situation exact = situation(goal);
    exact.yielded = {Method::lockstep};
    const bool is_solved =
        choose_method(exact) == Method::lockstep
            ? Lockstep(set_, false, newton.trail(), executor_).run({goal}, accept, nullptr)
            : newton.solve(goal);
    if (!is_solved) {
      throw Error("The unpenalised terms alone cannot be fitted: they may separate the classes.");
    }
  }

  Accept adding_to(std::vector<Solution>& path, Method method, const StopRule& stop) const {
    return [this, &path, method, &stop](const Point& point, double violation) {
      path.push_back(set_.solution(point.beta, point.deviance, method, violation));
      return !stop(path);
    };
  }

  // These add to the path, and return whether it goes on.
  bool solve_by_newton(const std::vector<Goal>& goals, const StopRule& stop,
                       std::vector<Solution>& path) {
    if (!newton_) newton_.emplace(set_, set_.adopt(last_), *workspace_, executor_);
    const auto suits = [&](const Goal& goal) {
      return choose_method(situation(goal)) == Method::newton;
    };
    return newton_->solve_batch(goals, stop, suits, path);
  }

  bool solve_in_lockstep(const std::vector<Goal>& goals, const StopRule& stop,
                         std::vector<Solution>& path) {
    if (!lockstep_) {
      if (!newton_) newton_.emplace(set_, set_.adopt(last_), *workspace_, executor_);
      lockstep_.emplace(set_, !set_.outside().empty(), newton_->newton().trail(), executor_);
      newton_.reset();
    }
    const Accept accept = adding_to(path, Method::lockstep, stop);
    const auto patience = [&] { return lockstep_patience(situation(goals.back())); };
    if (lockstep_->run({goals.begin() + length(path), goals.end()}, accept, patience)) return false;
    lockstep_.reset();
    const bool is_first_failure = yielded_.insert(Method::lockstep).second;
    return is_first_failure;
  }

  bool solve_in_subspace(const std::vector<Goal>& goals, const StopRule& stop,
                         std::vector<Solution>& path) {
    newton_.reset();
    if (!subspace_) subspace_.emplace(set_, set_.adopt(last_), executor_);
    const Index count = count_suited(goals, length(path), Method::subspace);
    const Accept accept = adding_to(path, Method::subspace, stop);
    bool goes_on = true;
    const bool is_solved =
        subspace_->run(&goals[path.size()], count, [&](const Point& point, double violation) {
          goes_on = accept(point, violation);
          return goes_on;
        });
    if (!is_solved) yielded_.insert(Method::subspace);
    return goes_on;
  }

  Index count_suited(const std::vector<Goal>& goals, Index first, Method method) const {
    const auto suits = [&](const Goal& goal) { return choose_method(situation(goal)) == method; };
    return std::partition_point(goals.begin() + first, goals.end(), suits) - goals.begin() - first;
  }

  bool solve_by_lanczos(const std::vector<Goal>& goals, const StopRule& stop,
                        std::vector<Solution>& path) {
    newton_.reset();
    if (!lanczos_) {
      origin_.beta.assign(set_.size(), 0);
      set_.evaluate(origin_);
      const auto product = [this, by_row = Vector()](const Vector& v, Vector& out) mutable {
        set_.multiply(v, by_row);
        set_.loss().apply_curvature(origin_.means, by_row.data(), 1);
        set_.cross(by_row, out);
      };
      lanczos_.emplace(product, set_.variables(), origin_.pull, executor_);
    }
    const auto accept = [&](const Vector& beta, const Vector& pull, double violation) {
      Point point;
      point.deviance = origin_.deviance - dot(beta, origin_.pull) - dot(beta, pull);
      if (point.deviance < kCancelled * (origin_.deviance + dot(beta, beta))) {
        point.beta = beta;
        set_.evaluate_rows(point);
      }
      path.push_back(set_.solution(beta, point.deviance, Method::lanczos, violation));
      return !stop(path);
    };
    return lanczos_->run(&goals[path.size()], count_suited(goals, length(path), Method::lanczos),
                         accept);
  }

  Executor& executor_;
  double tolerance_;
  Index observations_;
  Pool<Workspace>::Lease workspace_;
  WorkingSet set_;
  Solution last_;
  std::optional<ScreenedNewton> newton_;
  std::optional<Lockstep> lockstep_;
  std::optional<Subspace> subspace_;
  std::set<Method> yielded_;
  std::optional<Lanczos> lanczos_;
  Point origin_;
};

class RowEngine final : public Engine {
 public:
  RowEngine(const Rows& rows, double tolerance, Executor& executor)
      : rows_(rows), tolerance_(tolerance), executor_(executor) {}

  const Rows& rows() const override { return rows_; }
  Index folds() const override { return length(rows_.resamples); }
  Moments moments() const override { return rows_.predictors.moments(); }
  Source source() const override { return Source::rows; }

  std::unique_ptr<PathSolver> solver(Index fold, const Penalty& penalty) const override {
    return std::make_unique<RowSolver>(rows_, fold, penalty, tolerance_, workspaces_, executor_);
  }

  HeldOut held_out(Index fold, const std::vector<Solution>& path) const override {
    return rows_.held_out(fold, path);
  }

 private:
  const Rows& rows_;
  double tolerance_;
  Executor& executor_;
  mutable Pool<Workspace> workspaces_;
};

}  // namespace

std::unique_ptr<Engine> make_row_engine(const Rows& rows, double tolerance, Executor& executor) {
  return std::make_unique<RowEngine>(rows, tolerance, executor);
}

}  // namespace honestfit::penalized
