#include "core/subset/scorer.h"

#include <map>

#include "core/linalg/elementwise.h"
#include "core/linalg/products.h"
#include "core/linear/triangular.h"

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
  double bound_after(const Move& move) override { return loss_after(move); }

 private:
  const Projection& model_;
  double rows_;
};

// Logistic and Poisson models. The projection only says which columns are independent.
class LikelihoodScorer : public Scorer {
 public:
  LikelihoodScorer(const Problem& problem, const Factor& factor, const Indices& rows,
                   const Projection& model, Executor& executor)
      : problem_(problem),
        factor_(factor),
        model_(model),
        executor_(executor),
        response_(problem.response.select(rows)),
        ones_(static_cast<int>(problem.x.cols())),
        x_(length(rows), ones_ + 1),
        slot_(ones_ + 1, -1),
        null_(linear::fit_null_model(response_, problem.intercept, executor)) {
    std::fill_n(x_.col(ones_), x_.rows(), 1.0);
    for (int j = 0; j < ones_; ++j) {
      if (x_.rows() > 1000) executor.checkpoint();
      for (Index i = 0; i < x_.rows(); ++i) x_(i, j) = problem.x[j][rows[i]] - factor.centres[j];
    }
    fit_ = {problem.intercept ? Indices{ones_} : Indices(), null_};
    expand();
  }

  void update() override {
    const Indices columns = with_intercept(model_.basis());
    const auto known = trials_.find(columns);
    fit_ = known != trials_.end() ? Fit{columns, std::move(known->second)} : solve(columns);
    trials_.clear();
    expand();
  }

  double loss() const override { return fit_.estimate.deviance; }
  bool fits_exactly() const override { return loss() <= 1e-8 * null_.deviance; }

  Candidate candidate() const override {
    Candidate model{model_.members(), {}, {}, 0, std::max(loss(), 0.0), fit_.estimate.separated};
    for (Index k = 0; k < length(fit_.columns); ++k) {
      const int j = fit_.columns[k];
      const double coefficient = fit_.estimate.coefficients[k];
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
    trials_[std::move(trial.columns)] = std::move(trial.estimate);
    return deviance;
  }

  // The means that one Newton step predicts, to first order, satisfy the new model's score
  // equations. If they are possible means, duality makes them a bound on its deviance: the current
  // deviance, less twice their divergence from the current means, plus what the step takes from
  // the current linear predictor.
  double bound_after(const Move& move) override {
    if (x_.rows() > 1000) executor_.checkpoint();
    const Indices columns = columns_after(move);
    Vector link = response_.offset;
    const Vector step = newton_step(columns);
    add_product(x_.rows(), select(columns).data.data(), length(columns), step.data(), 0, 1,
                link.data(), 0);
    // Events and non-events have their means moved by the shares `up` and `down`. For a share t
    // above -1, the divergence (1 + t) log(1 + t) - t is at most its series up to t^4 / 3.
    const double two_sided = response_.family == Family::poisson ? 0 : 1;
    const auto by_row = [two_sided](auto& out, const auto& after, const auto& before,
                                    const auto& mean, const auto& y,
                                    const auto& offset) HONESTFIT_LAMBDA {
      const auto up = (1.0 - two_sided * mean) * (after - before);
      const auto down = -two_sided * mean * (after - before);
      out = mean * up * up * (0.5 + up * (up * (1.0 / 3) - 1.0 / 6)) +
            (1.0 - mean) * down * down * (0.5 + down * (down * (1.0 / 3) - 1.0 / 6)) +
            (mean * (1.0 + up) - y) * (before - offset);
      out = (up < down ? up : down) > -1.0 ? out : HUGE_VAL;
    };
    simd::transform(x_.rows(), by_row, link.data(), link.data(), fit_.estimate.link.data(),
                    fit_.estimate.mean.data(), response_.y.data(), response_.offset.data());
    const double change = dot(response_.weights, link);
    if (!std::isfinite(change)) return -HUGE_VAL;
    return loss() - 2 * change - kRounding * null_.deviance;
  }

 private:
  struct Fit {
    Indices columns;
    linear::Estimate estimate;
  };

  static constexpr double kRounding = 1e-6;

  Indices with_intercept(Indices columns) const {
    if (problem_.intercept) columns.push_back(ones_);
    std::sort(columns.begin(), columns.end());
    return columns;
  }

  Indices columns_after(const Move& move) const {
    const Indices& own = problem_.terms[move.term].columns;
    Indices columns;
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

  // The quadratic approximation of the likelihood at the current fit.
  void expand() {
    std::fill(slot_.begin(), slot_.end(), -1);
    for (int k = 0; k < length(fit_.columns); ++k) slot_[fit_.columns[k]] = k;
    const linear::Estimate& estimate = fit_.estimate;
    information_ = linear::information(select(fit_.columns), response_, estimate.mean, executor_);
    curvature_ = linear::covariances(response_, estimate.mean, 0, 0);
    pull_.resize(x_.rows());
    for (Index i = 0; i < x_.rows(); ++i) {
      pull_[i] = curvature_[i] * (estimate.link[i] - response_.offset[i]) +
                 response_.weights[i] * (response_.y[i] - estimate.mean[i]);
    }
    pull_products_.clear();
    for (const int j : fit_.columns) pull_products_.push_back(pull_product(j));
  }

  double pull_product(int j) const { return dot(x_.rows(), x_.col(j), pull_.data()); }

  // The coefficients on `columns` that maximise that approximation.
  Vector newton_step(const Indices& columns) const {
    const Index size = length(columns);
    const Columns x = select(columns);
    Matrix<double> r(size, size);
    Vector weighted(x.rows);
    const double* right = weighted.data();
    for (Index b = 0; b < size; ++b) {
      if (slot_[columns[b]] >= 0) continue;
      multiply(x.rows, curvature_.data(), x[b], weighted.data());
      std::fill_n(r.col(b), size, 0.0);
      add_cross(x.rows, x.data.data(), size, &right, 1, r.col(b), 0);
      for (Index a = b + 1; a < size; ++a) r(b, a) = r(a, b);
    }
    for (Index b = 0; b < size; ++b) {
      for (Index a = 0; a <= b && slot_[columns[b]] >= 0; ++a) {
        if (slot_[columns[a]] >= 0) r(a, b) = information_(slot_[columns[a]], slot_[columns[b]]);
      }
    }
    Vector step(size);
    for (Index k = 0; k < size; ++k) {
      const int slot = slot_[columns[k]];
      step[k] = slot >= 0 ? pull_products_[slot] : pull_product(columns[k]);
    }
    linear::cholesky(r, size, executor_);
    linear::solve_transposed(r, step);
    linear::solve_upper(r, step);
    return step;
  }

  // A Newton step is the better start, unless the approximation is far off, as near separation.
  Fit solve(const Indices& columns) const {
    const Columns x = select(columns);
    linear::Estimate start = linear::evaluate(x, response_, newton_step(columns), executor_);
    if (!(start.deviance < null_.deviance)) {
      Vector coefficients(columns.size());
      if (problem_.intercept) coefficients.back() = null_.coefficients[0];
      start = linear::evaluate(x, response_, std::move(coefficients), executor_);
    }
    return {columns, linear::maximize_likelihood(x, response_, std::move(start), executor_)};
  }

  const Problem& problem_;
  const Factor& factor_;
  const Projection& model_;
  Executor& executor_;
  linear::Response response_;
  // The column of `x_` that follows the centred predictors.
  int ones_;
  Matrix<double> x_;
  // Each column's place in the current fit, or -1.
  Indices slot_;
  linear::Estimate null_;
  Fit fit_;
  std::map<Indices, linear::Estimate> trials_;
  Matrix<double> information_;
  Vector curvature_;
  // The weighted working outcome, and its product with each column of the current fit.
  Vector pull_;
  Vector pull_products_;
};

}  // namespace

std::unique_ptr<Scorer> make_scorer(const Problem& problem, const Factor& factor,
                                    const Indices& rows, const Projection& model,
                                    Executor& executor) {
  if (problem.response.family == Family::gaussian) {
    return std::make_unique<SquaresScorer>(model, factor.observations);
  }
  return std::make_unique<LikelihoodScorer>(problem, factor, rows, model, executor);
}

}  // namespace honestfit::subset
