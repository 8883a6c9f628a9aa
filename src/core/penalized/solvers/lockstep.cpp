#include "core/penalized/solvers/lockstep.h"

#include <numeric>
#include <utility>

namespace honestfit::penalized {
namespace {

constexpr int kMostSteps = 200;
constexpr int kMostHalvings = 50;
// Fewer lanes are used where their linear predictors would number more than this.
constexpr Index kMostCells = 40000000;
constexpr int kMostIterations = 1000;
// A trend is taken over this many penalties, since the last are only roughly solved.
constexpr Index kBaseline = 3;
// The penalties that join together reach down to this share of the first.
constexpr double kReach = 0.45;
// Once a column must enter, so do those within this share of having to.
constexpr double kNear = 0.95;
constexpr double kWatched = 0.75;

Indices above(double least, const Indices& columns, const Vector& values) {
  Indices chosen;
  for (Index k = 0; k < length(columns); ++k) {
    if (values[k] > least) chosen.push_back(columns[k]);
  }
  return chosen;
}

std::vector<Indices> choose_positions(const WorkingSet& set, const std::vector<Quadratic>& models) {
  if (!set.is_selective()) return {sequence(0, set.positions())};
  std::vector<char> marks(set.size());
  for (const Quadratic& model : models) set.mark_near(*model.point, model.goal.strength, marks);
  std::vector<Indices> positions(set.responses());
  for (int j = 0; j < set.size(); ++j) {
    if (marks[j]) positions[j % set.responses()].push_back(j / set.responses());
  }
  return positions;
}

}  // namespace

Lockstep::Lockstep(WorkingSet& set, bool screens, const std::vector<Solved>& earlier,
                   Executor& executor)
    : set_(set),
      screens_(screens),
      executor_(executor),
      width_(std::clamp<Index>(kMostCells / (length(set.rows()) * set.responses()), 2,
                               Floats::kCount)),
      accepted_(length(earlier)) {
  for (const Solved& solved : earlier) {
    window_.push_back({{{solved.lambda, 0}, {}}, solved.point, 0, 0, true});
  }
}

bool Lockstep::run(const std::vector<Goal>& goals, const Accept& accept,
                   const std::function<std::optional<int>()>& patience) {
  window_.resize(accepted_);
  for (Index done = 0; done < length(goals);) {
    const Index next = done + length(window_) - accepted_;
    extend(goals.data() + next, length(goals) - next);
    if (screens_) revise_columns();
    while (accepted_ < length(window_) && window_[accepted_].violation <= 1) {
      ++done;
      const Attempt& solved = window_[accepted_++];
      if (!accept(solved.point, solved.violation)) return true;
    }
    for (; accepted_ > 0 && length(window_) > kBaseline + 1; --accepted_) window_.pop_front();
    const Indices open = unsolved();
    if (open.empty()) continue;

    if (!columns_) columns_.emplace(set_);
    std::vector<Quadratic> models;
    models.reserve(open.size());
    for (const int k : open) models.push_back({&window_[k].point, window_[k].goal});
    columns_->positions = choose_positions(set_, models);
    const std::optional<int> most = patience ? patience() : std::nullopt;
    Steps steps =
        conjugate_steps(set_, *columns_, models, most.value_or(kMostIterations), executor_);
    if (steps.were_cut_short && most) return false;
    // A later attempt that fails may yet succeed from a nearer start.
    const Index failed = search_lines(open, std::move(steps.betas));
    if (failed == accepted_) return false;
    window_.resize(failed);
  }
  return true;
}

std::vector<Point*> Lockstep::points(Index first) {
  std::vector<Point*> all;
  for (Index k = first; k < length(window_); ++k) all.push_back(&window_[k].point);
  return all;
}

// As many as there are lanes for.
Indices Lockstep::unsolved() const {
  Indices open;
  for (int k = 0; k < length(window_) && length(open) < width_; ++k) {
    if (window_[k].violation > 1) open.push_back(k);
  }
  return open;
}

void Lockstep::measure(Attempt& attempt) const {
  attempt.violation = set_.worst_violation(attempt.point, attempt.goal);
}

// Fills the free lanes. Coefficients follow their trend, but not past zero. Those of least squares
// are linear in the penalty, and others nearer to linear in its logarithm.
void Lockstep::extend(const Goal* next, Index available) {
  const Index old = length(window_);
  const Attempt& last = window_.back();
  const Attempt& before = window_[std::max<Index>(old - 1 - kBaseline, 0)];
  const auto place = [&](const Goal& goal) {
    return set_.loss().has_constant_curvature() ? goal.strength.total()
                                                : std::log(goal.strength.total());
  };
  const Index room = std::min(available, width_ - length(unsolved()));
  for (Index k = 0; k < room; ++k) {
    if (next[k].strength.total() < kReach * next->strength.total()) break;
    double ahead = (place(last.goal) - place(next[k])) / (place(before.goal) - place(last.goal));
    if (!(std::abs(ahead) < 100)) ahead = 0;
    Vector beta = last.point.beta;
    for (Index j = 0; j < length(beta); ++j) {
      const double guess = beta[j] + ahead * (beta[j] - before.point.beta[j]);
      beta[j] = guess * beta[j] > 0 ? guess : 0;
    }
    window_.push_back({next[k], {std::move(beta), {}, {}, {}, {}}});
  }
  if (length(window_) == old) return;
  set_.evaluate(points(old));
  for (Index k = old; k < length(window_); ++k) {
    Attempt& attempt = window_[k];
    if (!set_.improves(attempt.point, last.point, attempt.goal.strength))
      attempt.point = last.point;
    measure(attempt);
  }
}

void Lockstep::revise_columns() {
  // Every column is screened before a solution is accepted, and at a new last goal, whose nearest
  // columns then stand for the rest, unless they are few beside the working set.
  const bool is_cheap = set_.predictors().cost() < 6 * set_.block().cost();
  std::vector<const Attempt*> fully;
  std::vector<const Attempt*> partly;
  for (Attempt& attempt : window_) {
    if (std::exchange(attempt.is_screened, true)) continue;
    const bool leads = &attempt == &window_.back() && attempt.steps <= 1;
    (is_cheap || attempt.violation <= 1 || leads ? fully : partly).push_back(&attempt);
  }
  const Indices outside = set_.outside();
  Indices violators;
  if (12 * length(outside) <= set_.positions()) {
    // The last few cost less to carry than to screen.
    violators = outside;
  } else {
    const Vector far = nearness(outside, fully);
    if (!fully.empty() && fully.back() == &window_.back()) watch_ = above(kWatched, outside, far);
    watch_ = set_.outside_among(watch_);
    const Vector near = nearness(watch_, partly);
    violators = above(kNear, outside, far);
    for (const int column : above(kNear, watch_, near)) violators.push_back(column);
    if (above(1, outside, far).empty() && above(1, watch_, near).empty()) violators.clear();
  }
  if (!violators.empty()) {
    const Index old = set_.size();
    set_.admit(violators, points());
    columns_.reset();
    for (Index k = accepted_; k < length(window_); ++k) {
      Attempt& attempt = window_[k];
      attempt.violation =
          std::max(attempt.violation, set_.worst_violation(attempt.point, attempt.goal, old));
    }
  }
  std::vector<char> marks(set_.size());
  for (Index k = accepted_; k < length(window_); ++k) {
    set_.mark_near(window_[k].point, window_[k].goal.strength, marks);
  }
  if (set_.prune(points(), marks)) columns_.reset();
}

// By column, the largest ratio of its entry bound to an attempt's penalty.
Vector Lockstep::nearness(const Indices& columns, const std::vector<const Attempt*>& attempts) {
  Vector ratios(columns.size());
  if (attempts.empty() || columns.empty()) return ratios;
  std::vector<const Vector*> residuals;
  residuals.reserve(attempts.size());
  for (const Attempt* attempt : attempts) residuals.push_back(&attempt->point.residual);
  const Matrix<double> bounds = set_.entry_bounds(columns, residuals);
  for (Index k = 0; k < length(attempts); ++k) {
    const auto raise = [inverse = 1 / attempts[k]->goal.strength.lasso](
                           auto& out, const auto& old, const auto& bound) HONESTFIT_LAMBDA {
      out = bound * inverse > old ? bound * inverse : old;
    };
    simd::transform(length(columns), raise, ratios.data(), ratios.data(), bounds.col(k));
  }
  return ratios;
}

// Moves each open attempt to its coefficients, or as far towards them as lowers its objective.
// Returns the place of the first that could not be moved or is out of steps, or the window's
// length.
Index Lockstep::search_lines(const Indices& open, std::vector<Vector> betas) {
  Indices pending(open.size());
  std::iota(pending.begin(), pending.end(), 0);
  // Only coefficients and deviances are kept of the old points, as their rows take much memory.
  std::vector<Point> before(open.size());
  for (const int k : pending) {
    Point& point = window_[open[k]].point;
    before[k].beta = std::exchange(point.beta, std::move(betas[k]));
    before[k].deviance = point.deviance;
  }
  for (int halvings = 0; !pending.empty() && halvings < kMostHalvings; ++halvings) {
    std::vector<Point*> trials;
    for (const int k : pending) trials.push_back(&window_[open[k]].point);
    executor_.checkpoint();
    set_.evaluate(trials);
    Indices failed;
    for (const int k : pending) {
      Attempt& attempt = window_[open[k]];
      if (set_.improves(attempt.point, before[k], attempt.goal.strength)) {
        attempt.is_screened = false;
        measure(attempt);
      } else {
        halve_step(before[k], attempt.point);
        failed.push_back(k);
      }
    }
    pending = failed;
  }
  Index failed = pending.empty() ? length(window_) : open[pending.front()];
  for (const int k : open) {
    if (++window_[k].steps > kMostSteps) failed = std::min<Index>(failed, k);
  }
  return failed;
}

}  // namespace honestfit::penalized
