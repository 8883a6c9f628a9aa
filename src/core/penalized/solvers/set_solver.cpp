#include "core/penalized/solvers/set_solver.h"

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

// A set becomes a member once its pull is this share of what would move it.
constexpr double kNear = 0.97;
constexpr Index kMostEarlier = 3;
// What a step on a model may leave of the violation.
constexpr double kForcing = 0.01;

}  // namespace

const Indices& SetSolver::active() const {
  active_.clear();
  for (int variable = 0; variable < length(beta_); ++variable) {
    if (beta_[variable] != 0) active_.push_back(variable);
  }
  return active_;
}

// Sets are placed in the order in which they first appear, so the members keep their places.
void SetSolver::grow(const Variables& variables) {
  variables_ = variables;
  placed_ = sets_.place(variables_);
  is_member_.resize(placed_.size());
  for (Vector* values : {&beta_, &pull_}) values->resize(variables.size());
}

void SetSolver::keep(const Indices& variables) {
  Variables kept{variables_.responses, {}, {}};
  for (Index j = 0; j < length(variables); ++j) {
    const int from = variables[j];
    if (from % kept.responses == 0)
      kept.columns.push_back(variables_.columns[from / kept.responses]);
    kept.scales.push_back(variables_.scales[from]);
    for (Vector* values : {&beta_, &pull_}) (*values)[j] = (*values)[from];
  }
  forget_members();
  grow(kept);
}

void SetSolver::restart(const Vector& beta) {
  beta_ = beta;
  forget_members();
}

void SetSolver::recenter(const Vector& point, const Vector& pull) {
  beta_ = point;
  pull_ = pull;
}

void SetSolver::forget_members() {
  newton_.clear();
  members_.clear();
  earlier_.clear();
  std::fill(is_member_.begin(), is_member_.end(), 0);
}

// Its columns of the Hessian are multiplied by its basis on the right, and each member's on the
// left.
void SetSolver::enlist(Index set) {
  const PlacedSet& own = placed_[set];
  const Basis& basis = *own.basis;
  members_.push_back(static_cast<int>(set));
  is_member_[set] = 1;
  std::vector<const double*> columns(basis.size());
  newton_.add(own.coordinates(), basis.weight, [&](Index coordinate, double* out) {
    for (Index i = 0; i < basis.size(); ++i) {
      columns[i] = hessian_.col(own.variables[i] + coordinate % own.responses);
    }
    scratch_.assign(beta_.size(), 0);
    add_product(length(beta_), columns.data(), basis.size(),
                &basis.inverse[coordinate / own.responses * basis.size()], 0, 1, scratch_.data(),
                0);
    for (const int member : members_) {
      placed_[member].pull_of(scratch_.data(), out);
      out += placed_[member].coordinates();
    }
  });
}

// Returns whether any set joined.
bool SetSolver::enlist_near(const Goal& goal, double share) {
  const Index before = length(members_);
  for (Index set = 0; set < length(placed_); ++set) {
    if (is_member_[set]) continue;
    const PlacedSet& own = placed_[set];
    const auto is_used = [&](int variable) { return norm(own.responses, &beta_[variable]) > 0; };
    scratch_.resize(beta_.size());
    own.pull_of(pull_.data(), scratch_.data());
    const double held =
        share * goal.strength.lasso * own.basis->weight + own.allowed(goal.tolerance);
    if (norm(own.coordinates(), scratch_.data()) > held ||
        std::any_of(own.variables.begin(), own.variables.end(), is_used)) {
      enlist(set);
    }
  }
  return length(members_) > before;
}

// Tries the polynomial in the strength through the last solutions.
void SetSolver::extrapolate(double lasso) {
  if (earlier_.size() < 2) return;
  Vector guess(newton_.z().size());
  for (const Earlier& node : earlier_) {
    double weight = 1;
    for (const Earlier& other : earlier_) {
      if (&other != &node) weight *= (lasso - other.lasso) / (node.lasso - other.lasso);
    }
    add_scaled(length(node.z), weight, node.z.data(), guess.data());
  }
  newton_.try_guess(guess, lasso);
}

void SetSolver::write_back() {
  scratch_ = beta_;
  for (Index m = 0; m < length(members_); ++m) {
    placed_[members_[m]].expand(&newton_.z()[newton_.members()[m].start], beta_.data());
  }
  std::vector<const double*> columns;
  columns.reserve(newton_.z().size());
  for (Index variable = 0; variable < length(beta_); ++variable) {
    if (scratch_[variable] == beta_[variable]) continue;
    scratch_[columns.size()] = scratch_[variable] - beta_[variable];
    columns.push_back(hessian_.col(variable));
  }
  add_product(length(beta_), columns.data(), length(columns), scratch_.data(), 0, 1, pull_.data(),
              0);
}

bool SetSolver::solve(const Goal& goal) {
  const double lasso = goal.strength.lasso;
  bool is_new = lasso != std::exchange(lasso_, lasso);
  if (!is_new && !earlier_.empty()) earlier_.pop_back();
  enlist_near(goal, kNear);
  bool is_solved = false;
  do {
    for (Index m = 0; m < length(members_); ++m) {
      const PlacedSet& set = placed_[members_[m]];
      SetNewton::Member& member = newton_.members()[m];
      member.allowed = set.allowed(goal.tolerance);
      set.coordinates_of(beta_.data(), &newton_.z()[member.start]);
      set.pull_of(pull_.data(), &newton_.pull()[member.start]);
    }
    if (std::exchange(is_new, false)) extrapolate(lasso);
    is_solved = newton_.solve(lasso, is_the_loss_ ? 0 : kForcing);
    write_back();
  } while (is_solved && enlist_near(goal, 1));
  if (is_the_loss_ && lasso < kNullStrength.lasso) earlier_.push_back({lasso, newton_.z()});
  if (length(earlier_) > kMostEarlier) earlier_.pop_front();
  return is_solved;
}

}  // namespace honestfit::penalized
