#include "core/penalized/solvers/set_newton.h"

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

// A factor's multiply-adds are this many times faster than those of a product with a vector.
constexpr double kFactorSpeedup = 2;
// The iterations that a step takes even with a new factor. Without one they are cheaper, and a
// factor pays only where a digit takes more than so many.
constexpr double kUnavoidable = 2;
constexpr double kIterationsPerDigit = 10;
constexpr int kMostIterations = 100;
constexpr int kMostFailures = 5;

// Added to the system's diagonal. Sets may depend on each other, and along a tiny set's own
// direction the penalty's curvature is a difference of two huge numbers.
double damping(const SetNewton::Member& member) {
  return 1e-12 * member.typical + 1e-14 * member.bend;
}

}  // namespace

void SetNewton::clear() {
  // Where a factor paid before, it will again.
  regret_ = factor_.size() > 0 && !members_.empty() ? kInfinity : 0;
  factor_.clear();
  members_.clear();
  z_.clear();
  pull_.clear();
}

void SetNewton::add(Index count, double weight, const std::function<void(Index, double*)>& fill) {
  Member member{size(), count, weight};
  const Index end = size() + count;
  hessian_.reserve(end, end);
  rough_.reserve(end, end);
  for (Index j = member.start; j < end; ++j) {
    double* column = hessian_.col(j);
    fill(j - member.start, column);
    for (Index i = 0; i < member.start; ++i) hessian_(j, i) = column[i];
    for (Index i = 0; i <= j; ++i) rough_(i, j) = rough_(j, i) = static_cast<float>(column[i]);
    double total = 0;
    for (Index i = member.start; i < end; ++i) total += std::abs(column[i]);
    member.largest = std::max(member.largest, total);
    member.typical += column[j] / static_cast<double>(count);
  }
  member.largest = std::max(member.largest, 1e-100);
  member.typical = std::max(member.typical, 1e-6 * member.largest);
  members_.push_back(member);
  z_.resize(end);
  pull_.resize(end);
}

// Each set in turn minimises a bound on the objective, which for least squares is the objective.
void SetNewton::sweep(bool moves_all) {
  for (const Member& member : members_) {
    double* z = &z_[member.start];
    const double* pull = &pull_[member.start];
    const double strength = lasso_ * member.weight;
    const bool is_zero = norm(member.count, z) == 0;
    if (is_zero ? norm(member.count, pull) <= strength + member.allowed : !moves_all) continue;
    packed_.resize(member.count);
    for (Index i = 0; i < member.count; ++i) packed_[i] = member.largest * z[i] + pull[i];
    const double length = norm(member.count, packed_.data());
    const double share = length > strength ? (1 - strength / length) / member.largest : 0;
    for (Index i = 0; i < member.count; ++i) {
      const double moved = share * packed_[i];
      packed_[i] = std::exchange(z[i], moved) - moved;
    }
    add_product(size(), hessian_.columns(member.start, member.count).data(), member.count,
                packed_.data(), 0, 1, pull_.data(), 0);
  }
}

// Finds the active members and their residual. Returns their worst violation, in multiples of what
// is allowed.
double SetNewton::survey() {
  active_.clear();
  columns_.clear();
  rough_columns_.clear();
  residual_.assign(size(), 0);
  double worst = 0;
  for (Member& member : members_) {
    const double strength = lasso_ * member.weight;
    member.size = norm(member.count, &z_[member.start]);
    if (member.size == 0 && strength > 0) continue;
    member.bend = strength > 0 ? strength / member.size : 0;
    active_.push_back(&member);
    for (Index j = member.start; j < member.start + member.count; ++j) {
      columns_.push_back(hessian_.col(j));
      rough_columns_.push_back(rough_.col(j));
    }
    double* residual = &residual_[member.start];
    std::copy_n(&pull_[member.start], member.count, residual);
    const double excess = unmet_pull(member.count, &z_[member.start], strength, residual);
    if (excess > worst * member.allowed) worst = excess / member.allowed;
  }
  return worst;
}

// out = H direction, for a direction in the active members.
void SetNewton::multiply(const Vector& direction, Vector& out) {
  const double* values = direction.data();
  if (length(columns_) < size()) {
    packed_.resize(columns_.size());
    double* next = packed_.data();
    for (const Member* member : active_) {
      for (Index i = 0; i < member->count; ++i) *next++ = direction[member->start + i];
    }
    values = packed_.data();
  }
  out.assign(size(), 0);
  add_product(size(), columns_.data(), length(columns_), values, 0, 1, out.data(), 0);
}

// The same in single precision, which reads half as much.
void SetNewton::multiply_roughly(const Vector& direction, Vector& out) {
  const double scale = std::max(std::sqrt(dot(direction, direction)), 1e-150);
  const double inverse = 1 / scale;
  narrow_.assign(columns_.size() + size(), 0);
  float* next = narrow_.data();
  for (const Member* member : active_) {
    const double* own = &direction[member->start];
    for (Index i = 0; i < member->count; ++i) *next++ = static_cast<float>(inverse * own[i]);
  }
  add_product(size(), rough_columns_.data(), length(columns_), narrow_.data(), 0, 1, next, 0);
  out.assign(next, next + size());
  standardize(size(), out.data(), 0, scale, out.data());
}

// The penalty's Hessian in one set is bend * (I - zz' / z'z).
void SetNewton::refactor() {
  for (Member& member : members_) member.factored_at = -1;
  const Index count = length(columns_);
  system_.reserve(count, count);
  Indices rows;
  for (Member* member : active_) {
    const Index first = member->factored_at = length(rows);
    const double* z = &z_[member->start];
    const double radial = member->bend > 0 ? member->bend / (member->size * member->size) : 0;
    for (Index j = 0; j < member->count; ++j) {
      rows.push_back(static_cast<int>(member->start + j));
      double* out = system_.col(first + j);
      for (Index i = 0; i <= first + j; ++i) out[i] = columns_[first + j][rows[i]];
      for (Index i = 0; i <= j; ++i) out[first + i] -= radial * z[i] * z[j];
      out[first + j] = std::max(out[first + j] + member->bend, 0.0) + 100 * damping(*member);
    }
  }
  Indices added;
  factor_.clear();
  factor_.extend(system_, sequence(0, count), Vector(count), count, added, executor_);
  regret_ = 0;
  if (factor_.size() == count) return;
  factor_.clear();
  for (Member* member : active_) member->factored_at = -1;
}

// By the factor for the members that it has, however old it is, and by its own block for each
// other.
void SetNewton::precondition(const Vector& residual, Vector& out) {
  packed_.assign(factor_.size(), 0);
  for (const Member* member : active_) {
    const double* from = &residual[member->start];
    if (member->factored_at >= 0) {
      for (Index i = 0; i < member->count; ++i) packed_[member->factored_at + i] = from[i];
      continue;
    }
    const double* z = &z_[member->start];
    const double across = 1 / (member->typical + member->bend);
    const double along = member->bend == 0 ? 0
                                           : inner(member->count, z, from) * member->bend * across /
                                                 (member->typical * member->size * member->size);
    for (Index i = 0; i < member->count; ++i)
      out[member->start + i] = across * from[i] + along * z[i];
  }
  if (factor_.size() == 0) return;
  factor_.solve(packed_.data());
  for (const Member* member : active_) {
    for (Index i = 0; i < member->count && member->factored_at >= 0; ++i) {
      out[member->start + i] = packed_[member->factored_at + i];
    }
  }
}

// Newton's direction, solved until this share of the residual is left. A system that needs no
// factor is so well conditioned that single precision serves.
void SetNewton::find_direction(double share) {
  const auto count = static_cast<double>(columns_.size());
  const double factor_cost = count * count * (count / 6 / kFactorSpeedup + 8);
  const double enough = share * share * dot(residual_, residual_);
  for (Vector* values : {&direction_, &search_, &curved_, &preconditioned_}) {
    values->assign(size(), 0);
  }
  const double unaided = -kIterationsPerDigit * std::log10(share);
  double previous = kInfinity;
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    if (count > 256) executor_.checkpoint();
    if (regret_ > factor_cost) {
      refactor();
      previous = kInfinity;
    }
    precondition(residual_, preconditioned_);
    const double length = dot(residual_, preconditioned_);
    standardize(size(), search_.data(), 0, length / previous, search_.data());
    add_scaled(1, preconditioned_, search_);
    previous = length;
    if (factor_.size() == 0) {
      multiply_roughly(search_, search_product_);
    } else {
      multiply(search_, search_product_);
    }
    for (const Member* member : active_) {
      const double* z = &z_[member->start];
      const double* search = &search_[member->start];
      const double across = member->bend + damping(*member);
      const double along = member->bend == 0 ? 0
                                             : inner(member->count, z, search) * member->bend /
                                                   (member->size * member->size);
      for (Index i = 0; i < member->count; ++i) {
        curved_[member->start + i] =
            search_product_[member->start + i] + across * search[i] - along * z[i];
      }
    }
    const double curvature = dot(search_, curved_);
    if (!(curvature > 0)) break;
    add_scaled(length / curvature, search_, direction_);
    add_scaled(-length / curvature, curved_, residual_);
    if (iteration >= (factor_.size() == 0 ? unaided : kUnavoidable))
      regret_ += count * (count + 100) / 2;
    if (dot(residual_, residual_) <= enough) return;
  }
  regret_ = kInfinity;
}

// Moves by `step` times a direction whose `product` with H is given, if that lowers the objective.
bool SetNewton::try_move(double step, const Vector& direction, const Vector& product) {
  double gain = step * (dot(pull_, direction) - step / 2 * dot(direction, product));
  for (const Member& member : members_) {
    const double* z = &z_[member.start];
    const double* move = &direction[member.start];
    double before = 0;
    double after = 0;
    // The difference of the squares, which subtracting them would lose.
    double growth = 0;
    for (Index i = 0; i < member.count; ++i) {
      const double moved = z[i] + step * move[i];
      before += z[i] * z[i];
      after += moved * moved;
      growth += step * move[i] * (z[i] + moved);
    }
    if (growth != 0)
      gain -= lasso_ * member.weight * growth / (std::sqrt(before) + std::sqrt(after));
  }
  if (!(gain > 0)) return false;
  add_scaled(step, direction, z_);
  add_scaled(-step, product, pull_);
  return true;
}

void SetNewton::try_guess(const Vector& guess, double lasso) {
  lasso_ = lasso;
  survey();
  direction_.assign(size(), 0);
  for (const Member* member : active_) {
    const Index start = member->start;
    const bool stays = member->weight == 0 || inner(member->count, &guess[start], &z_[start]) > 0;
    for (Index i = start; i < start + member->count; ++i)
      direction_[i] = (stays ? guess[i] : 0) - z_[i];
  }
  multiply(direction_, product_);
  try_move(1, direction_, product_);
}

// A set that the direction takes past zero is put at zero: all such at once if that pays, or else
// the first to get there.
SetNewton::Step SetNewton::take_step() {
  const auto reach = [&](const Member* member) {
    const double inward = -inner(member->count, &z_[member->start], &direction_[member->start]);
    return member->bend > 0 && inward > 0 ? member->size * member->size / inward : kInfinity;
  };
  const auto try_dropping = [&](double step) {
    search_.assign(size(), 0);
    for (const Member* member : active_) {
      const bool drops = reach(member) <= step;
      for (Index i = member->start; i < member->start + member->count; ++i) {
        search_[i] = drops ? -z_[i] : step * direction_[i];
      }
    }
    multiply(search_, search_product_);
    return try_move(1, search_, search_product_);
  };
  double first = kInfinity;
  for (const Member* member : active_) first = std::min(first, reach(member));
  if (first <= 1 && (try_dropping(1) || try_dropping(first))) return Step::dropped;
  multiply(direction_, product_);
  double step = std::min(first, 1.0);
  for (int attempt = 0; attempt < 30; ++attempt) {
    if (try_move(step, direction_, product_)) return step == 1 ? Step::whole : Step::shortened;
    step /= 2;
  }
  return Step::failed;
}

bool SetNewton::solve(double lasso, double share) {
  lasso_ = lasso;
  if (share > 0) {
    sweep(false);
    const double slack = std::max(share * survey(), 1.0);
    for (Member& member : members_) member.allowed *= std::isfinite(slack) ? slack : 1;
  }
  Step last = Step::whole;
  int failures = 0;
  double failed_at = kInfinity;
  for (Index round = 0; round < 200 + 10 * length(members_); ++round) {
    // After a drop the others settle first, or the set could come straight back.
    if (last != Step::dropped) sweep(last != Step::whole);
    const double worst = survey();
    if (worst <= 1) {
      const auto would_enter = [&](const Member& member) {
        return member.size == 0 &&
               norm(member.count, &pull_[member.start]) > lasso * member.weight + member.allowed;
      };
      if (std::none_of(members_.begin(), members_.end(), would_enter)) return true;
      last = Step::whole;
      continue;
    }
    // Newton's model is itself only as good as the residual is small beside the penalty.
    const double modelled = lasso > 0 ? std::sqrt(dot(residual_, residual_)) / lasso : 0;
    find_direction(std::clamp(std::max(modelled, 0.5 / worst), 1e-5, 0.1));
    last = take_step();
    if (last != Step::failed) continue;
    regret_ = kInfinity;
    // The sweep that follows a failure may gain by itself.
    if (worst > 0.9 * failed_at && ++failures > kMostFailures) break;
    failed_at = worst;
  }
  return false;
}

}  // namespace honestfit::penalized
