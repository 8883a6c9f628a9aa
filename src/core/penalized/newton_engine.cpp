// Columns are in three tiers. The working set is solved exactly. A watch list of the nearest others
// is screened at every penalty. The rest are screened once for a batch of penalties, which reads
// the matrix once for all of them; if one should have entered, the path goes back to that penalty.
#include "core/penalized/newton_engine.h"

#include <numeric>

#include "core/linalg/products.h"
#include "core/penalized/lockstep.h"
#include "core/penalized/newton.h"
#include "core/penalized/ridge.h"

namespace honestfit::penalized {
namespace {

constexpr Index kBatch = 16;
constexpr Index kShortestWatchList = 400;
constexpr double kRounding = 2e-14;

class NewtonSolver final : public PathSolver {
 public:
  NewtonSolver(const Predictors& predictors, const Problem& problem, Indices rows, double tolerance,
               Executor& executor)
      : predictors_(predictors),
        problem_(problem),
        executor_(executor),
        tolerance_(tolerance),
        set_(predictors, problem, std::move(rows)),
        newton_(std::in_place, set_, executor),
        all_(predictors.cols()),
        bound_(predictors.cols()),
        earlier_bound_(predictors.cols()),
        watch_size_(std::max(kShortestWatchList, predictors.cols() / 24)) {
    std::iota(all_.begin(), all_.end(), 0);
  }

  NullFit fit_null() override {
    const loss::Loss& loss = set_.loss();
    NullFit null;
    null.rows = loss.rows();
    null.weight = loss.total_weight();
    null.outcome_scale = loss.link_scale();
    null.tolerance = {tolerance_, kRounding * loss.spread()};
    newton_->start_at(problem_.intercept ? loss.first_intercepts() : Vector());
    if (!loss.is_degenerate() && loss.spread() > 0) {
      admit_if(all_, [&](int column) { return problem_.penalty_factor[column] == 0; });
      if (!newton_->solve(kNullPenalty, {0, 100 * null.tolerance.floor})) {
        throw Error("The unpenalised terms alone cannot be fitted: they may separate the classes.");
      }
      null.largest_pull = find_largest_pull();
    }
    null.solution = solution();
    return null;
  }

  void resume(const Solution& solution) override {
    move_to(solution);
    survey();
  }

  std::vector<Solution> solve(const std::vector<Goal>& goals, const StopRule& stop) override {
    if (goals.front().penalty.lasso == 0 && !lockstep_) {
      newton_->admit(all_);
      if (std::optional<std::vector<Solution>> path = solve_ridge(goals, stop)) return *path;
    }
    std::vector<Solution> path;
    for (bool goes_on = true; goes_on && path.size() < goals.size();) {
      goes_on = lockstep_ || prefers_lockstep(goals[path.size()].penalty)
                    ? solve_in_lockstep(goals, stop, path)
                    : solve_batch(goals, stop, path);
    }
    return path;
  }

  double bytes() const override {
    const auto hessian = static_cast<double>(lockstep_ ? 0 : newton_->model_size());
    const auto vectors =
        static_cast<double>(set_.responses() * set_.loss().rows() + set_.variables());
    return set_.block().bytes() * (lockstep_ ? 1.5 : 1) + 16 * hessian * hessian +
           (lockstep_ ? 400 : 100) * vectors + 40 * static_cast<double>(all_.size());
  }

 private:
  enum class Outcome { solved, failed, outgrown };

  // This and `solve_in_lockstep()` add to the path, and return whether it goes on.
  bool solve_batch(const std::vector<Goal>& goals, const StopRule& stop,
                   std::vector<Solution>& path) {
    const Index first = length(path);
    const Index last = std::min(length(goals), first + kBatch);
    if (is_nearly_whole()) {
      newton_->admit(all_);
      watch_ = all_;
    } else {
      newton_->prune(goals[first].penalty);
    }
    std::vector<Vector> residuals;
    bool goes_on = true;
    while (goes_on && length(path) < last) {
      const Outcome outcome = solve_watched(goals[path.size()]);
      goes_on = outcome != Outcome::failed;
      if (outcome != Outcome::solved) break;
      path.push_back(solution());
      if (!watches_all()) residuals.push_back(newton_->point().residual);
      goes_on = !stop(path);
    }
    if (residuals.empty()) return goes_on;
    const bool was_cut_back = !verify(residuals, &goals[first], path);
    return goes_on || was_cut_back;
  }

  // Unless columns are strongly correlated, it beats even an affordable Hessian where products are
  // sparse, and where a ridge speeds it but would put a large factor out of date at every penalty.
  bool prefers_lockstep(const Penalty& penalty) const {
    const Index size = set_.variables();
    if (has_yielded_) return size > kLargestHessian;
    const Index rows = length(set_.rows());
    const bool is_sparse = 2 * set_.block().cost() < static_cast<double>(rows * set_.positions());
    const bool has_ridge =
        penalty.ridge > (set_.loss().has_constant_curvature() ? 2 * penalty.lasso : 0);
    return (is_sparse && size > 48) || (has_ridge && size > std::max<Index>(256, rows / 4)) ||
           !set_.affords_hessian();
  }

  // Lockstep takes the rest of the path, or hands it back once.
  bool solve_in_lockstep(const std::vector<Goal>& goals, const StopRule& stop,
                         std::vector<Solution>& path) {
    if (!lockstep_) {
      lockstep_.emplace(set_, set_.outside().empty() ? nullptr : &screen(), newton_->trail(),
                        executor_);
      handover_ = solution();
      newton_.reset();
    }
    const auto accept = [&](const Point& point) {
      path.push_back(set_.solution(point.beta, point.deviance));
      return !stop(path);
    };
    const bool solved =
        lockstep_->run({goals.begin() + length(path), goals.end()}, accept, !has_yielded_);
    if (!path.empty()) handover_ = path.back();
    if (solved || has_yielded_) return false;
    has_yielded_ = true;
    lockstep_.reset();
    newton_.emplace(set_, executor_);
    resume(handover_);
    return true;
  }

  const Screen& screen() {
    if (!screen_) screen_ = predictors_.screen(set_.rows(), set_.loss().weights());
    return *screen_;
  }

  Solution solution() const {
    return set_.solution(newton_->point().beta, newton_->point().deviance);
  }

  // Past this point, screening and admitting the others one by one costs more than having them.
  bool is_nearly_whole() const {
    return 3 * set_.positions() > length(all_) && 10 * length(all_) < length(set_.rows());
  }

  bool watches_all() const { return watch_.size() == all_.size(); }

  void move_to(const Solution& solution) {
    set_.admit(set_.columns_of(solution), {});
    newton_->start_at(set_.beta_of(solution));
  }

  // Returns whether any column was asked in.
  template <class Wanted>
  bool admit_if(const Indices& columns, const Wanted& wanted) {
    Indices chosen;
    for (const int column : columns) {
      if (wanted(column) && set_.is_outside(column)) chosen.push_back(column);
    }
    newton_->admit(chosen);
    return !chosen.empty();
  }

  void update_bounds(const Indices& columns) {
    const Indices outside = set_.outside_among(columns);
    if (outside.empty()) return;
    const Matrix<double> bounds =
        screen().entry_bounds(outside, {&newton_->point().residual}, set_.responses());
    for (Index k = 0; k < length(outside); ++k) bound_[outside[k]] = bounds(k, 0);
  }

  void survey() {
    update_bounds(all_);
    earlier_bound_ = bound_;
    choose_watch_list();
  }

  // The columns with the highest bounds, or all if screening them costs little beside a solve.
  void choose_watch_list() {
    watch_ = all_;
    const Index size = watch_size_ + 3 * set_.positions() / 2;
    if (2 * size >= length(all_) || predictors_.cost() < 3 * set_.block().cost()) return;
    // A sample places the cutoff well enough.
    constexpr Index stride = 7;
    Vector sample;
    for (Index column = 0; column < length(all_); column += stride) {
      sample.push_back(bound_[column]);
    }
    const auto cutoff = sample.end() - size / stride;
    std::nth_element(sample.begin(), cutoff, sample.end());
    Index kept = 0;
    for (const int column : all_) {
      watch_[kept] = column;
      kept += bound_[column] > *cutoff ? 1 : 0;
    }
    watch_.resize(kept);
  }

  // Bounds only say where to look: the pulls of the columns admitted are exact.
  double find_largest_pull() {
    double largest = 0;
    survey();
    while (true) {
      double highest = 0;
      for (const int column : all_) {
        if (set_.is_outside(column)) highest = std::max(highest, bound_[column]);
      }
      if (highest <= largest) return largest;
      admit_if(all_, [&](int column) { return bound_[column] >= 0.99 * highest; });
      for (Index j = 0; j < set_.variables(); ++j) {
        const double pull = std::abs(newton_->point().pull[j]);
        const double lasso = set_.scales()[j].lasso({1, 0});
        if (lasso == 0 || pull <= 1000 * kRounding * set_.loss().spread()) continue;
        largest = std::max(largest, pull / lasso);
      }
    }
  }

  // Solves over the working set and the watch list. Columns on course to enter are admitted first.
  Outcome solve_watched(const Goal& goal) {
    const Penalty& penalty = goal.penalty;
    admit_if(watch_, [&](int column) {
      return 2 * bound_[column] - std::min(earlier_bound_[column], bound_[column]) >
             0.99 * penalty.lasso;
    });
    for (const int column : watch_) earlier_bound_[column] = bound_[column];
    do {
      if (prefers_lockstep(penalty)) return Outcome::outgrown;
      if (!newton_->solve(penalty, goal.tolerance)) return Outcome::failed;
      update_bounds(watch_);
    } while (admit_if(watch_, [&](int column) { return bound_[column] > penalty.lasso; }));
    return Outcome::solved;
  }

  // Screens every column against a batch. If one may have been missed, cuts the path back to
  // before that solution and returns false.
  bool verify(const std::vector<Vector>& residuals, const Goal* goals,
              std::vector<Solution>& path) {
    std::vector<const Vector*> pointers;
    pointers.reserve(residuals.size());
    for (const Vector& residual : residuals) pointers.push_back(&residual);
    const Matrix<double> bounds = screen().entry_bounds(all_, pointers, set_.responses());
    const Index count = length(residuals);
    const auto missed_at = [&](Index k) {
      const double* first = bounds.col(k);
      const double* last = first + all_.size();
      const auto is_high = [lasso = goals[k].penalty.lasso](double bound) { return bound > lasso; };
      Indices missed;
      for (const double* at = first; (at = std::find_if(at, last, is_high)) != last; ++at) {
        const auto column = static_cast<int>(at - first);
        if (set_.is_outside(column) && !std::binary_search(watch_.begin(), watch_.end(), column)) {
          missed.push_back(column);
        }
      }
      return missed;
    };
    Index good = 0;
    while (good < count && missed_at(good).empty()) ++good;
    if (good < count) {
      const Index kept = length(path) - count + good;
      newton_->admit(missed_at(good));
      move_to(path[kept]);
      path.resize(kept);
      watch_size_ += watch_size_ / 2;
    }
    bound_.assign(bounds.col(count - 1), bounds.col(count - 1) + all_.size());
    choose_watch_list();
    const Index at = std::min(good, count - 1);
    bound_.assign(bounds.col(at), bounds.col(at) + all_.size());
    earlier_bound_.assign(bounds.col(std::max<Index>(at - 1, 0)),
                          bounds.col(std::max<Index>(at - 1, 0)) + all_.size());
    return good == count;
  }

  // Centred columns leave the intercept at zero, so a penalty on it changes nothing.
  std::optional<std::vector<Solution>> solve_ridge(const std::vector<Goal>& goals,
                                                   const StopRule& stop) {
    std::vector<VariableScale> scales = set_.scales();
    if (problem_.intercept) scales.front() = scales.back();
    if (!set_.loss().has_constant_curvature() || !suits_ridge_path(scales, goals)) return {};
    Point origin;
    origin.beta.resize(scales.size());
    set_.evaluate(origin);
    Vector by_row;
    const auto product = [&](const Vector& v, Vector& out) {
      set_.multiply(v, by_row);
      set_.loss().apply_curvature(origin.means, by_row.data(), 1);
      set_.cross(by_row, out);
    };
    const Matrix<double> betas = solve_ridge_path(product, origin.pull, scales, goals, executor_);
    std::vector<Solution> path;
    for (Index k = 0; k < length(goals); ++k) {
      const Vector beta(betas.col(k), betas.col(k) + scales.size());
      double deviance = origin.deviance;
      for (Index j = 0; j < length(beta); ++j) {
        deviance -= beta[j] * (origin.pull[j] + scales[j].ridge(goals[k].penalty) * beta[j]);
      }
      path.push_back(set_.solution(beta, std::max(deviance, 0.0)));
      if (stop(path)) break;
    }
    return path;
  }

  const Predictors& predictors_;
  const Problem& problem_;
  Executor& executor_;
  double tolerance_;
  WorkingSet set_;
  std::optional<Newton> newton_;
  std::optional<Lockstep> lockstep_;
  /// Where Newton's method would go on from, while lockstep has the path.
  Solution handover_;
  bool has_yielded_ = false;
  std::unique_ptr<Screen> screen_;
  Indices all_;
  /// By column: the lasso penalty below which it may enter, now and one penalty earlier.
  Vector bound_;
  Vector earlier_bound_;
  Indices watch_;
  Index watch_size_;
};

class NewtonEngine final : public Engine {
 public:
  NewtonEngine(const Rows& rows, double tolerance, Executor& executor)
      : rows_(rows), tolerance_(tolerance), executor_(executor) {}

  Index folds() const override { return length(rows_.resamples); }

  std::unique_ptr<PathSolver> solver(Index fold) const override {
    return std::make_unique<NewtonSolver>(rows_.predictors, rows_.problem, rows_.training(fold),
                                          tolerance_, executor_);
  }

  HeldOut held_out(Index fold, const std::vector<Solution>& path) const override {
    return rows_.held_out(rows_.resamples[fold], path);
  }

 private:
  const Rows& rows_;
  double tolerance_;
  Executor& executor_;
};

}  // namespace

std::unique_ptr<Engine> make_newton_engine(const Rows& rows, double tolerance, Executor& executor) {
  return std::make_unique<NewtonEngine>(rows, tolerance, executor);
}

}  // namespace honestfit::penalized
