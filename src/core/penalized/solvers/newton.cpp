#include "core/penalized/solvers/newton.h"

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

constexpr int kMostSteps = 300;
constexpr int kMostRoughSteps = 20;
constexpr Index kMostMixed = 5;
constexpr double kRounding = 2e-15;
// A product with a vector waits on memory, and a product of matrices does not.
constexpr double kMatrixSpeedup = 5;
// A new Hessian saves only some of the later steps, so they must cost this many times as much
// first.
constexpr double kPatience = 2.5;

double square(double x) { return x * x; }

}  // namespace

std::vector<Point*> Newton::points() {
  std::vector<Point*> all{&current_};
  for (Solved& solved : earlier_) all.push_back(&solved.point);
  return all;
}

void Newton::start_at(const Vector& beta) {
  current_.beta = beta;
  set_.evaluate(current_);
  earlier_.clear();
  lambda_ = -1;
  hessian_is_fresh_ = false;
  has_jumped_ = true;
}

void Newton::prune(const Strength& strength) {
  std::vector<char> marks(set_.size());
  set_.mark_near(current_, strength, marks);
  model_.mark_active(marks);
  if (const std::optional<Indices> kept = set_.prune(points(), marks)) model_.keep(*kept);
}

void Newton::refresh_hessian(const Strength& strength) {
  model_.restart(current_, strength, precision_);
  has_jumped_ = false;
  hessian_is_fresh_ = true;
  regret_ = 0;
  steps_.clear();
}

// The polynomial in log(lambda) through the last solutions and their pulls. The two agree to second
// order, so a step from the guess needs no pass over the rows.
void Newton::extrapolate(double lambda, Point& guess) const {
  std::vector<std::pair<double, const Point*>> nodes{{lambda_, &current_}};
  for (const Solved& solved : earlier_) nodes.emplace_back(solved.lambda, &solved.point);
  guess.beta.assign(set_.size(), 0);
  guess.pull.assign(set_.size(), 0);
  for (const auto& [at, point] : nodes) {
    double weight = 1;
    for (const auto& other : nodes) {
      if (other.second != point)
        weight *= std::log(lambda / other.first) / std::log(at / other.first);
    }
    add_scaled(weight, point->beta, guess.beta);
    add_scaled(weight, point->pull, guess.pull);
  }
}

// Records the last solution in the path, and tries a step from where that is heading.
void Newton::first_trial(const Goal& goal, double lambda) {
  const bool is_linear = set_.loss().has_constant_curvature();
  const bool guesses = !is_linear && !earlier_.empty() &&
                       lambda_ / lambda <= square(earlier_.back().lambda / lambda_);
  if (guesses) {
    extrapolate(lambda, trial_);
    trial_.beta = model_.step(trial_, goal, precision_);
  }
  if (lambda_ > lambda && lambda_ < kNullStrength.lasso) {
    earlier_.push_back({lambda_, {current_.beta, current_.pull, {}, {}, current_.residual}});
    if (length(earlier_) > (is_linear ? 1 : 3)) earlier_.pop_front();
  }
  if (guesses) accept_trial(goal.strength, false);
}

std::vector<Solved> Newton::trail() const {
  std::vector<Solved> trail(earlier_.begin(), earlier_.end());
  trail.push_back({lambda_ < 0 ? kNullStrength.lasso : lambda_, current_});
  return trail;
}

// Anderson's method: of the affine combinations of the last steps, the one that moves least.
void Newton::mix_steps(const Strength& strength) {
  const auto is_smooth_to = [&](const Vector& other) {
    return set_.penalty().is_smooth_between(set_.variables(), other, trial_.beta, strength);
  };
  if (!steps_.empty() && !is_smooth_to(steps_.back().target)) steps_.clear();
  Step latest{trial_.beta, trial_.beta};
  add_scaled(-1, current_.beta, latest.move);
  Step mixed = latest;
  std::vector<Step> basis;
  for (auto earlier = steps_.rbegin(); earlier != steps_.rend(); ++earlier) {
    Step change = *earlier;
    add_scaled(-1, latest.target, change.target);
    add_scaled(-1, latest.move, change.move);
    const auto remove = [](const Step& along, Step& from) {
      const double part = dot(along.move, from.move) / dot(along.move, along.move);
      add_scaled(-part, along.target, from.target);
      add_scaled(-part, along.move, from.move);
    };
    const double before = dot(change.move, change.move);
    for (const Step& along : basis) remove(along, change);
    if (!(dot(change.move, change.move) > 1e-10 * before)) break;
    remove(change, mixed);
    basis.push_back(std::move(change));
  }
  if (is_smooth_to(mixed.target)) trial_.beta = mixed.target;
  steps_.push_back(std::move(latest));
  if (length(steps_) > kMostMixed) steps_.pop_front();
}

// The model of a least-squares lasso is exact, so its pull needs no pass over the rows.
void Newton::evaluate_by_model() {
  set_.evaluate_rows(trial_);
  trial_.pull = model_.pull();
  double moved = 0;
  for (Index j = 0; j < set_.size(); ++j) moved += std::abs(trial_.beta[j] - current_.beta[j]);
  trial_.pull_error = current_.pull_error + kRounding * (moved + set_.loss().spread());
}

// Moves to the trial if that lowers the objective, halving the step if allowed until it does.
bool Newton::accept_trial(const Strength& strength, bool may_shorten) {
  for (int attempt = 0; attempt < (may_shorten ? 50 : 1); ++attempt) {
    executor_.checkpoint();
    if (precision_ == Precision::rough) {
      set_.evaluate(trial_, current_);
    } else if (attempt == 0 && set_.loss().has_constant_curvature() && strength.ridge == 0) {
      evaluate_by_model();
    } else {
      set_.evaluate(trial_);
    }
    if (set_.improves(trial_, current_, strength, precision_)) {
      std::swap(current_, trial_);
      hessian_is_fresh_ = false;
      return true;
    }
    steps_.clear();
    halve_step(current_, trial_);
  }
  return false;
}

bool Newton::solve(const Goal& goal) {
  const bool is_loose =
      may_be_rough_ && set_.strictest(goal.tolerance) > 1e3 * goal.tolerance.floor;
  precision_ = is_loose ? Precision::rough : Precision::exact;
  if (has_jumped_) refresh_hessian(goal.strength);

  const double lambda = goal.strength.total();
  if (lambda != lambda_) first_trial(goal, lambda);
  lambda_ = lambda;
  if (precision_ == Precision::rough) {
    if (iterate(goal, kMostRoughSteps)) return true;
    // Nearly aliased columns need every digit of the Hessian.
    may_be_rough_ = false;
    precision_ = Precision::exact;
    start_at(current_.beta);
    refresh_hessian(goal.strength);
    lambda_ = lambda;
  }
  return iterate(goal, kMostSteps);
}

bool Newton::iterate(const Goal& goal, int most_steps) {
  steps_.clear();
  const auto responses = static_cast<double>(set_.responses());
  const auto variables = static_cast<double>(model_.size());
  const double column = set_.block().cost() / static_cast<double>(set_.positions());
  const double step_cost = set_.block().cost() * (1 + responses) + 2 * square(variables) +
                           40 * static_cast<double>(current_.residual.size());
  const double hessian_cost = square(variables) * (column / 2 + variables / 3) / kMatrixSpeedup +
                              responses * column * variables;
  const double allowed_error = set_.strictest(goal.tolerance) / 8;
  double previous = kInfinity;
  for (int step = 0; step < most_steps; ++step) {
    violation_ = set_.worst_violation(current_, goal);
    if (violation_ <= 1 && current_.pull_error > allowed_error) {
      set_.evaluate(current_);
      violation_ = set_.worst_violation(current_, goal);
    }
    if (violation_ <= 1) return true;
    const bool ages = !set_.loss().has_constant_curvature();
    if (step > 0) regret_ += step_cost;
    const bool stalls = step > 2 && violation_ > 0.7 * previous;
    if (ages && !hessian_is_fresh_ && (regret_ > kPatience * hessian_cost || stalls))
      refresh_hessian(goal.strength);
    previous = violation_;

    trial_.beta = model_.step(current_, goal, precision_);
    if (ages) mix_steps(goal.strength);
    const bool is_last_resort = !ages || hessian_is_fresh_;
    if (accept_trial(goal.strength, is_last_resort)) continue;
    if (is_last_resort) return false;
    refresh_hessian(goal.strength);
  }
  return false;
}

}  // namespace honestfit::penalized
