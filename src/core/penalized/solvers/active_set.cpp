#include "core/penalized/solvers/active_set.h"

#include <tuple>

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

// Iterations with an old factor end at this share of the squared residual.
constexpr double kEnough = 1e-3;
// A ridge falls along the path, so a factor that is made for this share of it serves for longer.
constexpr double kAhead = 0.75;
// Below this size a new factor is cheaper than iterating with an old one.
constexpr Index kAlwaysRefactor = 48;
// How far past its tolerance a dependent variable must be to displace an active one.
constexpr double kSwapMargin = 4;

}  // namespace

const Indices& ActiveSetSolver::active() const {
  if (limits_ == nullptr) return active_;
  in_use_.clear();
  for (int variable = 0; variable < size(); ++variable) {
    if (beta_[variable] != 0 || sign_[variable] != 0) in_use_.push_back(variable);
  }
  return in_use_;
}

void ActiveSetSolver::grow(const Variables& variables) {
  for (Index j = size(); j < variables.size() && limits_ != nullptr; ++j) {
    columns_.push_back(variables.columns[j / variables.responses]);
  }
  scales_.insert(scales_.end(), variables.scales.begin() + size(), variables.scales.end());
  for (Vector* values : {&beta_, &pull_, &sign_, &change_}) values->resize(scales_.size());
}

void ActiveSetSolver::keep(const Indices& variables) {
  Indices position(size());
  for (int j = 0; j < length(variables); ++j) {
    const int from = variables[j];
    position[from] = j;
    scales_[j] = scales_[from];
    if (limits_ != nullptr) columns_[j] = columns_[from];
    for (Vector* values : {&beta_, &pull_, &sign_}) (*values)[j] = (*values)[from];
  }
  for (int& variable : active_) variable = position[variable];
  scales_.resize(variables.size());
  if (limits_ != nullptr) columns_.resize(variables.size());
  for (Vector* values : {&beta_, &pull_, &sign_, &change_}) values->resize(variables.size());
}

void ActiveSetSolver::restart(const Vector& beta) {
  beta_ = beta;
  // Long-standing variables stay first, where they are dearest to remove.
  Indices order;
  for (const int variable : active_) {
    if (beta[variable] != 0) order.push_back(variable);
  }
  for (int variable = 0; variable < size(); ++variable) {
    if (beta[variable] != 0 && sign_[variable] == 0) order.push_back(variable);
    sign_[variable] = beta[variable] == 0 ? 0 : 1;
  }
  active_ = order;
  needs_factor_ = true;
}

void ActiveSetSolver::recenter(const Vector& point, const Vector& pull) {
  pull_ = pull;
  segment_ = 0;
  is_solved_ = false;
  for (int variable = 0; variable < size(); ++variable) {
    // Wherever the active set allows it, starting from the point saves a product.
    if (point[variable] * beta_[variable] > 0) beta_[variable] = point[variable];
    change_[variable] = beta_[variable] - point[variable];
    if (change_[variable] != 0) moved_.push_back(variable);
  }
  subtract_hessian_times(moved_, change_);
  std::fill(change_.begin(), change_.end(), 0.0);
  moved_.clear();
}

void ActiveSetSolver::subtract_hessian_times(const Indices& variables, const Vector& change) {
  pointers_.resize(variables.size());
  values_.resize(variables.size());
  for (Index k = 0; k < length(variables); ++k) {
    pointers_[k] = hessian_.col(variables[k]);
    values_[k] = -change[variables[k]];
  }
  add_product(size(), pointers_.data(), length(pointers_), values_.data(), 0, 1, pull_.data(), 0);
}

// Moves each variable into its range, and lets go of those at an end of it.
void ActiveSetSolver::hold_to_limits() {
  ranges_.resize(size());
  for (int variable = 0; variable < size(); ++variable) {
    const Range range = ranges_[variable] = limits_->of(columns_[variable], scales_[variable]);
    const double inside = std::clamp(beta_[variable], range.lower, range.upper);
    if (inside == beta_[variable]) continue;
    change_[variable] = inside - beta_[variable];
    beta_[variable] = inside;
    moved_.push_back(variable);
  }
  subtract_hessian_times(moved_, change_);
  for (const int variable : moved_) change_[variable] = 0;
  moved_.clear();
  for (Index i = length(active_) - 1; i >= 0; --i) {
    if (ranges_[active_[i]].ends_at(beta_[active_[i]])) deactivate(i);
  }
}

void ActiveSetSolver::deactivate(Index position) {
  sign_[active_[position]] = 0;
  if (!needs_factor_) factor_.remove(position);
  active_.erase(active_.begin() + position);
}

void ActiveSetSolver::refactor(double ridge_share) {
  const Indices variables = std::move(active_);
  active_.clear();
  factor_.clear();
  factored_ = {0, ridge_share * strength_.ridge};
  stale_iterations_ = 0;
  needs_factor_ = false;
  append(variables, length(variables));
}

// Returns how many of the variables joined the active set.
Index ActiveSetSolver::append(const Indices& variables, Index forced) {
  const Index before = length(active_);
  values_.clear();
  for (const int variable : variables) values_.push_back(scales_[variable].ridge(factored_));
  factor_.extend(hessian_, variables, values_, forced, active_, executor_);
  return length(active_) - before;
}

// Solves (H + ridge) direction = residual on the active set. With an old factor and no
// `tolerance` it gains only a digit or two, as the active set may yet change, and says in `left_`
// what remains.
void ActiveSetSolver::find_direction(const Tolerance* tolerance) {
  const Index count = length(active_);
  if (factored_.ridge != strength_.ridge && stale_iterations_ > count / 2) refactor(kAhead);
  direction_ = residual_;
  factor_.solve(direction_.data());
  if (factored_.ridge == strength_.ridge) {
    left_.assign(count, 0);
    return;
  }

  // With M the factored matrix and D the change of ridge, (M + D)p needs no product with H,
  // because Mp follows the same recurrence as p.
  const Strength drift{0, strength_.ridge - factored_.ridge};
  left_ = residual_;
  Vector search = direction_;
  Vector factored_search = left_;
  Vector product(count);
  Vector preconditioned(count);
  std::fill(direction_.begin(), direction_.end(), 0.0);
  double size = dot(left_, search);
  const double enough = kEnough * dot(left_, left_);
  for (Index iteration = 0; size > 0 && iteration <= count; ++iteration) {
    for (Index i = 0; i < count; ++i) {
      product[i] = factored_search[i] + scales_[active_[i]].ridge(drift) * search[i];
    }
    const double curvature = dot(search, product);
    if (!(curvature > 0) || iteration == 30) {
      refactor(1);
      find_direction(tolerance);
      return;
    }
    add_scaled(size / curvature, search, direction_);
    add_scaled(-size / curvature, product, left_);
    ++stale_iterations_;
    if (tolerance ? is_within(left_, *tolerance) : dot(left_, left_) <= enough) return;
    preconditioned = left_;
    factor_.solve(preconditioned.data());
    const double previous = size;
    size = dot(left_, preconditioned);
    for (Index i = 0; i < count; ++i) {
      search[i] = preconditioned[i] + size / previous * search[i];
      factored_search[i] = left_[i] + size / previous * factored_search[i];
    }
  }
}

// Reaches the optimum over the active set, dropping each variable that would change its sign or
// pass a limit.
void ActiveSetSolver::descend(const Tolerance* tolerance) {
  moved_ = active_;
  while (!active_.empty()) {
    find_direction(tolerance);
    double step = 1;
    Index blocking = -1;
    for (Index i = 0; i < length(active_); ++i) {
      const int variable = active_[i];
      const double move = direction_[i];
      if ((beta_[variable] + step * move) * sign_[variable] > 0 || lasso(variable) == 0) continue;
      if (move * sign_[variable] >= 0 && beta_[variable] != 0) continue;
      step = beta_[variable] == 0 ? 0 : std::clamp(-beta_[variable] / move, 0.0, step);
      blocking = i;
      if (step == 0) break;
    }
    double stop = 0;
    for (Index i = 0; i < length(active_) && limits_ != nullptr; ++i) {
      const Range& range = ranges_[active_[i]];
      const double limit = direction_[i] > 0 ? range.upper : range.lower;
      const double room = limit - beta_[active_[i]];
      if (step * std::abs(direction_[i]) <= std::abs(room)) continue;
      step = std::abs(room / direction_[i]);
      blocking = i;
      stop = limit;
    }
    for (Index i = 0; i < length(active_); ++i) {
      const double move = i == blocking ? stop - beta_[active_[i]] : step * direction_[i];
      beta_[active_[i]] += move;
      change_[active_[i]] += move;
      residual_[i] += step * (left_[i] - residual_[i]);
    }
    if (blocking < 0) return;
    segment_ = 0;
    beta_[active_[blocking]] = stop;
    deactivate(blocking);
    residual_.erase(residual_.begin() + blocking);
    if (length(active_) > 256) executor_.checkpoint();
  }
}

// The active variables' pull is known, so where they are the majority only the others' is computed.
void ActiveSetSolver::update_pull() {
  if (2 * length(active_) <= size() || size() < 64) {
    subtract_hessian_times(moved_, change_);
  } else {
    pointers_.clear();
    for (int variable = 0; variable < size(); ++variable) {
      if (sign_[variable] == 0) pointers_.push_back(hessian_.col(variable));
    }
    values_.assign(pointers_.size(), 0);
    const double* change = change_.data();
    add_cross(size(), pointers_.data(), length(pointers_), &change, 1, values_.data(), 0);
    const double* product = values_.data();
    for (int variable = 0; variable < size(); ++variable) {
      if (sign_[variable] == 0) pull_[variable] -= *product++;
    }
    for (Index i = 0; i < length(active_); ++i) pull_[active_[i]] = owed(active_[i]) + residual_[i];
  }
  for (const int variable : moved_) change_[variable] = 0;
  moved_.clear();
}

// Returns whether any variable joined.
bool ActiveSetSolver::admit_violators(const Tolerance& tolerance) {
  const auto unmet = [&](int variable) {
    return ranges_[variable].unmet_pull(beta_[variable], pull_[variable], scales_[variable],
                                        strength_);
  };
  const auto excess = [&](int variable) {
    if (limits_ == nullptr) return std::abs(pull_[variable]) - lasso(variable);
    return sign_[variable] == 0 ? std::abs(unmet(variable)) : 0;
  };
  chosen_.clear();
  for (int variable = 0; variable < size(); ++variable) {
    // No active variable passes the first test, which keeps the branch predictable.
    const double over = excess(variable) - std::abs(sign_[variable] * pull_[variable]);
    if (over > 0 && over > tolerance.of(scales_[variable])) chosen_.push_back(variable);
  }
  if (chosen_.empty()) return false;
  segment_ = 0;
  // Rounded, so that of two equal columns it is the first that enters.
  const auto rank = [&](int variable) {
    int exponent = 0;
    const auto digits = static_cast<float>(std::frexp(excess(variable), &exponent));
    return std::make_tuple(-exponent, -digits, variable);
  };
  std::sort(chosen_.begin(), chosen_.end(), [&](int a, int b) { return rank(a) < rank(b); });
  const Index old = length(active_);
  if (append(chosen_, 0) == 0) {
    // The worst is a combination of the active variables. A tiny pivot sends the next step along
    // that combination, until one of them reaches zero and makes room.
    const int worst = chosen_.front();
    if (excess(worst) <= kSwapMargin * tolerance.of(scales_[worst])) return false;
    if (append({worst}, 1) == 0) return false;
  }
  residual_.resize(active_.size());
  for (Index i = old; i < length(active_); ++i) {
    const int variable = active_[i];
    sign_[variable] = std::copysign(1.0, beta_[variable] == 0 ? pull_[variable] : beta_[variable]);
    residual_[i] = pull_[variable] - owed(variable);
  }
  return true;
}

// A lasso's solution is linear in its penalty while the active set holds. Moves along that line,
// unless a sign would change. A step no longer than the one measured magnifies no rounding.
bool ActiveSetSolver::follow_segment(const Strength& strength) {
  if (segment_ == 0 || strength.ridge > 0) return false;
  const double share = (strength.lasso - strength_.lasso) / segment_;
  const auto keeps_sign = [&](int j) { return (beta_[j] + share * beta_slope_[j]) * sign_[j] > 0; };
  if (!(share > 0 && share <= 1) || !std::all_of(active_.begin(), active_.end(), keeps_sign)) {
    return false;
  }
  add_scaled(share, beta_slope_, beta_);
  add_scaled(share, pull_slope_, pull_);
  strength_ = strength;
  return true;
}

bool ActiveSetSolver::solve(const Goal& goal) {
  const auto& [strength, tolerance] = goal;
  if (limits_ != nullptr) hold_to_limits();
  if (follow_segment(strength)) {
    const bool has_grown = admit_violators(tolerance);
    return has_grown ? settle(tolerance) : true;
  }
  const bool is_lasso =
      strength_.ridge == 0 && strength.ridge == 0 && is_solved_ && limits_ == nullptr;
  segment_ = is_lasso ? strength.lasso - strength_.lasso : 0;
  beta_slope_ = beta_;
  pull_slope_ = pull_;
  strength_ = strength;
  const bool drifted = factored_.ridge != strength.ridge &&
                       (length(active_) <= kAlwaysRefactor || factored_.ridge > 4 * strength.ridge);
  if (needs_factor_ || drifted) refactor(1);
  residual_.resize(active_.size());
  for (Index i = 0; i < length(active_); ++i) {
    const int variable = active_[i];
    sign_[variable] = std::copysign(1.0, beta_[variable]);
    residual_[i] = pull_[variable] - owed(variable);
  }
  is_solved_ = settle(tolerance);
  for (Index j = 0; j < size() && segment_ != 0; ++j) {
    beta_slope_[j] = beta_[j] - beta_slope_[j];
    pull_slope_[j] = pull_[j] - pull_slope_[j];
  }
  return is_solved_;
}

bool ActiveSetSolver::is_within(const Vector& residual, const Tolerance& tolerance) const {
  for (Index i = 0; i < length(active_); ++i) {
    if (std::abs(residual[i]) > tolerance.of(scales_[active_[i]])) return false;
  }
  return true;
}

bool ActiveSetSolver::settle(const Tolerance& tolerance) {
  bool has_grown = true;
  for (Index round = 0; round < 100 + 4 * size(); ++round) {
    descend(has_grown ? nullptr : &tolerance);
    update_pull();
    has_grown = admit_violators(tolerance);
    if (!has_grown && is_within(residual_, tolerance)) return true;
  }
  descend(nullptr);
  update_pull();
  return false;
}

}  // namespace honestfit::penalized
