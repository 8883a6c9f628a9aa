#include "core/penalized/solvers/screening.h"

#include <algorithm>

namespace honestfit::penalized {
namespace {

constexpr Index kBatch = 16;

}  // namespace

ScreenedNewton::ScreenedNewton(WorkingSet& set, const Vector& beta, Workspace& workspace,
                               Executor& executor)
    : set_(set),
      newton_(set, workspace, executor),
      all_(sequence(0, set.problem().cols())),
      watch_size_(std::max(std::clamp<Index>(length(all_) / 10, 100, 400), length(all_) / 24)) {
  newton_.start_at(beta);
}

// Returns whether any column was asked in.
template <class Wanted>
bool ScreenedNewton::admit_if(const Indices& columns, const Wanted& wanted) {
  Indices chosen;
  for (const int column : columns) {
    if (wanted(column) && set_.is_outside(column)) chosen.push_back(column);
  }
  newton_.admit(chosen);
  return !chosen.empty();
}

void ScreenedNewton::update_bounds(const Indices& columns) {
  const Indices outside = set_.outside_among(columns);
  if (outside.empty()) return;
  const Matrix<double> bounds = set_.entry_bounds(outside, {&newton_.point().residual});
  for (Index k = 0; k < length(outside); ++k) bound_[outside[k]] = bounds(k, 0);
}

void ScreenedNewton::survey() {
  if (!bound_.empty()) return;
  bound_.resize(all_.size());
  update_bounds(all_);
  earlier_bound_ = bound_;
  choose_watch_list();
}

// The columns with the highest bounds, or all if screening them costs little beside a solve.
void ScreenedNewton::choose_watch_list() {
  watch_ = all_;
  const Index size = watch_size_ + 5 * set_.positions() / 4;
  if (3 * size >= 2 * length(all_) || set_.predictors().cost() < 3 * set_.block().cost()) return;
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

bool ScreenedNewton::admit_highest(double lasso) {
  survey();
  double highest = 0;
  for (const int column : all_) {
    if (set_.is_outside(column)) highest = std::max(highest, bound_[column]);
  }
  if (highest <= lasso) return false;
  return admit_if(all_, [&](int column) { return bound_[column] >= 0.99 * highest; });
}

bool ScreenedNewton::solve_batch(const std::vector<Goal>& goals, const StopRule& stop,
                                 const std::function<bool(const Goal&)>& suits,
                                 std::vector<Solution>& path) {
  const Index first = length(path);
  const Index last = std::min(length(goals), first + kBatch);
  survey();
  // Past this point, screening and admitting the others one by one costs more than having them.
  if (3 * set_.positions() > length(all_) && 10 * length(all_) < length(set_.rows())) {
    newton_.admit(all_);
    watch_ = all_;
  } else {
    newton_.prune(goals[first].strength);
  }
  std::vector<Vector> residuals;
  bool goes_on = true;
  while (goes_on && length(path) < last) {
    const Outcome outcome = solve_watched(goals[path.size()], suits);
    goes_on = outcome != Outcome::failed;
    if (outcome != Outcome::solved) break;
    const Point& point = newton_.point();
    path.push_back(set_.solution(point.beta, point.deviance, Method::newton, newton_.violation()));
    if (watch_.size() < all_.size()) residuals.push_back(point.residual);
    goes_on = !stop(path);
  }
  if (residuals.empty()) return goes_on;
  const bool was_cut_back = !verify(residuals, &goals[first], path);
  return goes_on || was_cut_back;
}

// Solves over the working set and the watch list. Columns on course to enter are admitted first.
ScreenedNewton::Outcome ScreenedNewton::solve_watched(
    const Goal& goal, const std::function<bool(const Goal&)>& suits) {
  const Strength& strength = goal.strength;
  admit_if(watch_, [&](int column) {
    return 2 * bound_[column] - std::min(earlier_bound_[column], bound_[column]) >
           0.99 * strength.lasso;
  });
  for (const int column : watch_) earlier_bound_[column] = bound_[column];
  do {
    if (!suits(goal)) return Outcome::outgrown;
    if (!newton_.solve(goal)) return Outcome::failed;
    update_bounds(watch_);
  } while (admit_if(watch_, [&](int column) { return bound_[column] > strength.lasso; }));
  return Outcome::solved;
}

// Screens every column against a batch. If one may have been missed, cuts the path back to
// before that solution and returns false.
bool ScreenedNewton::verify(const std::vector<Vector>& residuals, const Goal* goals,
                            std::vector<Solution>& path) {
  std::vector<const Vector*> pointers;
  pointers.reserve(residuals.size());
  for (const Vector& residual : residuals) pointers.push_back(&residual);
  const Matrix<double> bounds = set_.entry_bounds(all_, pointers);
  const Index count = length(residuals);
  const auto missed_at = [&](Index k) {
    const double* first = bounds.col(k);
    const double* last = first + all_.size();
    const auto is_high = [lasso = goals[k].strength.lasso](double bound) { return bound > lasso; };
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
    set_.admit(missed_at(good), {});
    newton_.start_at(set_.adopt(path[kept]));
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

}  // namespace honestfit::penalized
