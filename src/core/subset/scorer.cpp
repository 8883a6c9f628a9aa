#include "core/subset/scorer.h"

#include <optional>

#include "core/linalg/centring.h"
#include "core/linalg/products.h"
#include "core/subset/approximation.h"

namespace honestfit::subset {
namespace {

class SquaresScorer : public Scorer {
 public:
  SquaresScorer(const Projection& model, Index rows)
      : model_(model), rows_(static_cast<double>(rows)) {}

  void update() override {}
  double loss() const override { return rows_ * std::log(model_.rss()); }
  bool fits_exactly() const override { return model_.fits_exactly(); }
  Candidate candidate() const override { return model_.candidate(); }
  double loss_after(const Move& move) override { return rows_ * std::log(move.change.rss); }

  Vector bounds_after(const std::vector<Move>& moves) override {
    Vector losses(moves.size());
    for (Index i = 0; i < length(moves); ++i) losses[i] = loss_after(moves[i]);
    return losses;
  }

 private:
  const Projection& model_;
  double rows_;
};

// The projection only says which columns are independent. Estimates hold mean deviances.
class LikelihoodScorer : public Scorer {
 public:
  LikelihoodScorer(const Problem& problem, const Factor& factor, const Indices& rows,
                   const Projection& model, Executor& executor)
      : problem_(problem),
        factor_(factor),
        model_(model),
        executor_(executor),
        loss_(problem.outcome.loss(rows, loss::Use::fit)),
        ones_(static_cast<int>(problem.x.cols())),
        x_(length(rows), ones_ + 1),
        changes_(length(rows), kBatch),
        floors_(problem.terms.size(), -HUGE_VAL),
        null_(linear::fit_null_model(*loss_, problem.intercept, executor)) {
    std::fill_n(x_.col(ones_), x_.rows(), 1.0);
    const Indices groups = loss_->groups();
    for (int j = 0; j < ones_; ++j) {
      if (x_.rows() > 1000) executor.checkpoint();
      for (Index i = 0; i < x_.rows(); ++i) x_(i, j) = problem.x[j][rows[i]] - factor.centres[j];
      centre_within(groups, loss_->weights().data(), x_.col(j));
    }
    const Indices columns = with_intercept({});
    adopt({columns,
           null_,
           {null_, linear::information(select(columns), *loss_, null_.means, executor)}});
  }

  void update() override {
    const Indices columns = with_intercept(model_.basis());
    adopt(trial_ && trial_->columns == columns ? std::move(*trial_) : solve(columns));
    trial_.reset();
    for (const int t : model_.members()) {
      if (std::find(members_.begin(), members_.end(), t) != members_.end()) continue;
      std::fill(floors_.begin(), floors_.end(), -HUGE_VAL);
      break;
    }
    members_ = model_.members();
  }

  double loss() const override { return total(fit_.estimate.deviance); }
  bool fits_exactly() const override { return loss() <= 1e-8 * total(null_.deviance); }

  Candidate candidate() const override {
    Candidate model{model_.members(), {}, {}, 0, loss(), fit_.estimate.separated};
    for (Index k = 0; k < length(fit_.columns); ++k) {
      const int j = fit_.columns[k];
      const double coefficient = fit_.estimate.coefficients[k];
      if (problem_.intercept)
        model.intercept += coefficient * (j == ones_ ? 1 : -factor_.centres[j]);
      if (j == ones_) continue;
      model.columns.push_back(j);
      model.slopes.push_back(coefficient);
    }
    return model;
  }

  double loss_after(const Move& move) override {
    Fit trial = solve(columns_after(move));
    const double deviance = trial.estimate.deviance;
    if (model_.has(move.term) && trial.estimate.converged) {
      floors_[move.term] = deviance - kRounding * null_.deviance;
    }
    // Only the trial most likely to be taken is kept, since each holds a matrix.
    if (!trial_ || trial.columns.size() != trial_->columns.size() ||
        deviance < trial_->estimate.deviance) {
      trial_ = std::move(trial);
    }
    return total(deviance);
  }

  Vector bounds_after(const std::vector<Move>& moves) override {
    Vector bounds(moves.size());
    for (Index first = 0; first < length(moves); first += kBatch) {
      executor_.checkpoint();
      const Index count = std::min(kBatch, length(moves) - first);
      predict_changes(&moves[first], count);
      for (Index k = 0; k < count; ++k) {
        const int term = moves[first + k].term;
        const double bound = approximation_->bound(changes_.col(k)) - kRounding * null_.deviance;
        bounds[first + k] = total(model_.has(term) ? std::max(bound, floors_[term]) : bound);
      }
    }
    return bounds;
  }

 private:
  struct Fit {
    Indices columns;
    linear::Estimate estimate;
    // Newton's last point serves as well as the maximum, and its information is already known.
    linear::Expansion last;
  };

  static constexpr double kRounding = 1e-6;
  // This many moves share a pass over the current columns.
  static constexpr Index kBatch = 4;

  double total(double mean) const { return mean * loss_->total_weight(); }

  void adopt(Fit fit) {
    fit_ = std::move(fit);
    approximation_.emplace(x_, *loss_, fit_.columns, fit_.last, executor_);
  }

  // Fills `changes_` with the change that one Newton step on each move's model makes to the links.
  void predict_changes(const Move* moves, Index count) {
    const Indices& current = fit_.columns;
    Vector steps(current.size() * count);
    for (Index k = 0; k < count; ++k) {
      const Indices columns = columns_after(moves[k]);
      const Vector step = approximation_->maximize(columns);
      standardize(x_.rows(), fit_.last.estimate.link.data(), 0, -1, changes_.col(k));
      for (Index a = 0, at = 0; a < length(columns); ++a) {
        while (at < length(current) && current[at] < columns[a]) ++at;
        if (at < length(current) && current[at] == columns[a]) {
          steps[k * length(current) + at] = step[a];
        } else {
          add_scaled(x_.rows(), step[a], x_.col(columns[a]), changes_.col(k));
        }
      }
    }
    add_product(x_.rows(), select(current).data.data(), length(current), steps.data(),
                length(current), count, changes_.col(0), changes_.stride());
  }

  Indices with_intercept(Indices columns) const {
    if (problem_.intercept) columns.push_back(ones_);
    std::sort(columns.begin(), columns.end());
    return columns;
  }

  Indices columns_after(const Move& move) const {
    const Indices& own = problem_.terms[move.term].columns;
    Indices columns;
    columns.reserve(model_.basis().size() + own.size() + 1);
    std::copy_if(model_.basis().begin(), model_.basis().end(), std::back_inserter(columns),
                 [&](int j) { return !std::binary_search(own.begin(), own.end(), j); });
    if (model_.has(move.term)) {
      model_.if_dropped(move.term, &columns);
    } else if (move.change.df == length(own)) {
      columns.insert(columns.end(), own.begin(), own.end());
    } else {
      model_.if_added(move.term, &columns);
    }
    return with_intercept(std::move(columns));
  }

  Columns select(const Indices& columns) const {
    Columns x{x_.rows(), std::vector<const double*>(columns.size())};
    for (Index k = 0; k < length(columns); ++k) x.data[k] = x_.col(columns[k]);
    return x;
  }

  // A Newton step is the better start, unless the approximation is far off, as near separation.
  Fit solve(const Indices& columns) {
    const Columns x = select(columns);
    linear::Estimate start =
        linear::evaluate(x, *loss_, approximation_->maximize(columns), executor_);
    if (!(start.deviance < null_.deviance)) {
      Vector coefficients(columns.size());
      if (problem_.intercept) coefficients.back() = null_.coefficients[0];
      start = linear::evaluate(x, *loss_, std::move(coefficients), executor_);
    }
    Fit fit{columns, {}, {}};
    fit.estimate = linear::maximize_likelihood(x, *loss_, std::move(start), executor_, &fit.last);
    return fit;
  }

  const Problem& problem_;
  const Factor& factor_;
  const Projection& model_;
  Executor& executor_;
  std::unique_ptr<loss::Loss> loss_;
  // The column of `x_` that follows the centred predictors.
  int ones_;
  Matrix<double> x_;
  Matrix<double> changes_;
  // A submodel never fits better, so until a term joins `members_`, the deviance once found without
  // a term bounds every later one. This covers strong terms, whose Newton step gives no bound.
  Vector floors_;
  Indices members_;
  linear::Estimate null_;
  Fit fit_;
  std::optional<Approximation> approximation_;
  std::optional<Fit> trial_;
};

}  // namespace

std::unique_ptr<Scorer> make_scorer(const Problem& problem, const Factor& factor,
                                    const Indices& rows, const Projection& model,
                                    Executor& executor) {
  if (problem.outcome.family->is_least_squares()) {
    return std::make_unique<SquaresScorer>(model, factor.observations);
  }
  return std::make_unique<LikelihoodScorer>(problem, factor, rows, model, executor);
}

}  // namespace honestfit::subset
