// The sum over sets of lasso * weight * |z|, where z is a set's coordinates in its `Basis`.
#include "core/linalg/products.h"
#include "core/penalized/solvers/set_solver.h"

namespace honestfit::penalized {
namespace {

// The largest growth of a basis that leaves rough pulls within their margin of error.
constexpr double kBearableGrowth = 100;

class GroupLasso final : public Penalty {
 public:
  explicit GroupLasso(const TrainingSet& training)
      : Penalty(training.problem.penalty_factor),
        sets_(training, setting_by_column(training.problem, "sets")),
        is_least_squares_(training.problem.family->is_least_squares()) {}

  Indices with_companions(Indices columns) const override {
    Indices all;
    for (const int column : columns) {
      if (sets_.of(column) == nullptr) all.push_back(column);
    }
    for (const Basis* basis : sets_.touched_by(columns)) {
      all.insert(all.end(), basis->columns.begin(), basis->columns.end());
    }
    return all;
  }

  bool bears_rough_pulls() const override { return sets_.largest_growth() <= kBearableGrowth; }

  double value(const Variables& variables, const Vector& beta,
               const Strength& strength) const override {
    double total = 0;
    for (const PlacedSet& set : placed(variables)) {
      set.coordinates_of(beta.data(), z_.data());
      total += set.basis->weight * norm(set.coordinates(), z_.data());
    }
    return strength.lasso * total;
  }

  double violation(const Variables& variables, const Vector& beta, const Vector& pull,
                   const Goal& goal, Index first) const override {
    double worst = 0;
    for (const PlacedSet& set : placed(variables)) {
      if (set.variables.front() < first) continue;
      set.coordinates_of(beta.data(), z_.data());
      set.pull_of(pull.data(), pull_.data());
      const double strength = goal.strength.lasso * set.basis->weight;
      const double excess = unmet_pull(set.coordinates(), z_.data(), strength, pull_.data());
      if (!std::isfinite(excess)) return kInfinity;
      const double allowed = set.allowed(goal.tolerance);
      if (excess > worst * allowed) worst = excess / allowed;
    }
    return worst;
  }

  // The corner is at zero, and a set that turns by a right angle has come close to it.
  bool is_smooth_between(const Variables& variables, const Vector& from, const Vector& to,
                         const Strength& strength) const override {
    for (const PlacedSet& set : placed(variables)) {
      if (strength.lasso * set.basis->weight == 0) continue;
      const Index count = set.coordinates();
      set.coordinates_of(from.data(), z_.data());
      set.coordinates_of(to.data(), pull_.data());
      if (inner(count, z_.data(), pull_.data()) > 0) continue;
      if (norm(count, z_.data()) > 0 || norm(count, pull_.data()) > 0) return false;
    }
    return true;
  }

  Vector entries(const Variables& variables, const Vector& pull) const override {
    Vector strengths(variables.size());
    for (const PlacedSet& set : placed(variables)) {
      set.pull_of(pull.data(), pull_.data());
      const double weight = set.basis->weight;
      const double entry = weight > 0 ? norm(set.coordinates(), pull_.data()) / weight : kInfinity;
      for (const int variable : set.variables)
        std::fill_n(&strengths[variable], set.responses, entry);
    }
    return strengths;
  }

  Matrix<double> entry_bounds(const Screen& screen, const Indices& columns,
                              const std::vector<const Vector*>& residuals,
                              int responses) const override {
    const std::vector<const Basis*> bases = sets_.touched_by(columns);
    Indices whole;
    for (const Basis* basis : bases)
      whole.insert(whole.end(), basis->columns.begin(), basis->columns.end());
    Products products = screen.products(whole, residuals, responses);

    // By set, the length of its columns' errors once they are standardised and orthonormalised.
    Vector slopes;
    Vector errors;
    for (const Basis* basis : bases) {
      double error = 0;
      for (const double slope : basis->slopes) {
        error += slope * products.errors[slopes.size()];
        slopes.push_back(slope);
      }
      errors.push_back(error * std::sqrt(basis->growth * static_cast<double>(basis->rank)));
    }
    Matrix<double> bounds(length(columns), length(residuals));
    by_column_.resize(factors().size());
    Vector squares(bases.size());
    for (Index r = 0; r < length(residuals); ++r) {
      std::fill(squares.begin(), squares.end(), 0.0);
      for (Index k = r * responses; k < (r + 1) * responses; ++k) {
        multiply(length(whole), products.values.col(k), slopes.data(), products.values.col(k));
        add_squared_pulls(bases, products.values.col(k), squares);
      }
      const double residual = norm(responses, &products.lengths[r * responses]);
      for (Index s = 0; s < length(bases); ++s) {
        const double bound =
            (std::sqrt(squares[s]) + errors[s] * residual) / std::max(bases[s]->weight, 1e-150);
        for (const int column : bases[s]->columns) by_column_[column] = bound;
      }
      for (Index i = 0; i < length(columns); ++i) bounds(i, r) = by_column_[columns[i]];
    }
    return bounds;
  }

  std::unique_ptr<QuadraticSolver> solver(Workspace& workspace, Executor& executor) const override {
    return std::make_unique<SetSolver>(sets_, is_least_squares_, workspace, executor);
  }

 private:
  // `pulls` are those on the columns of one basis after another.
  static void add_squared_pulls(const std::vector<const Basis*>& bases, const double* pulls,
                                Vector& squares) {
    for (Index s = 0; s < length(bases); ++s) {
      const Index size = bases[s]->size();
      for (Index c = 0; c < bases[s]->rank; ++c) {
        const double pull = inner(size, &bases[s]->inverse[c * size], pulls);
        squares[s] += pull * pull;
      }
      pulls += size;
    }
  }

  const std::vector<PlacedSet>& placed(const Variables& variables) const {
    if (variables.columns != columns_) {
      columns_ = variables.columns;
      placed_ = sets_.place(variables);
      z_.resize(variables.size());
      pull_.resize(variables.size());
    }
    return placed_;
  }

  Sets sets_;
  bool is_least_squares_;
  // One thread uses a penalty at a time, and mostly with the variables that it last had.
  mutable Indices columns_;
  mutable std::vector<PlacedSet> placed_;
  mutable Vector z_;
  mutable Vector pull_;
  mutable Vector by_column_;
};

std::unique_ptr<Penalty> make(const TrainingSet& training) {
  return std::make_unique<GroupLasso>(training);
}

const PenaltyKind kGroupLasso("group_lasso", make);

}  // namespace
}  // namespace honestfit::penalized
