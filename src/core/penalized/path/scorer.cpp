#include "core/penalized/path/scorer.h"

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

// A tenth of the folds look ahead, or more until they hold out this many rows. Where columns
// outnumber the rows, the others have less to hide.
constexpr Index kScoutedRows = 60;
constexpr Index kScoutedWideRows = 20;

Vector relative_to(Vector values, double base) {
  for (double& value : values) value /= base;
  return values;
}

class FoldScorer final : public Scorer {
 public:
  FoldScorer(const PathContext& context, const Rows* rows)
      : context_(context), rows_(rows), fits_(context.engine.folds()), latest_(fits_.size()) {}

  Scores score(const Vector& lambdas, const std::vector<Solution>& /*solutions*/) override {
    Scores scores(length(fits_));
    for_each_fold(0, [&](Index fold) {
      if (!fits_[fold]) fits_[fold] = std::make_unique<TrainingFit>(context_, fold);
      std::vector<Solution> path = fits_[fold]->solve(lambdas, [](const auto&) { return false; });
      scores.held_out[fold] = context_.engine.held_out(fold, path);
      if (!path.empty()) latest_[fold] = scores.held_out[fold].deviances.back();
      if (context_.follow) context_.follow(fold, fits_[fold]->null(), path);
      if (rows_ == nullptr) return;
      // The candidates past an unsolved one are scored with the rest, and then dropped.
      path.resize(lambdas.size(), fits_[fold]->null().solution);
      scores.links[fold] = rows_->links(rows_->resamples[fold].held_out, path);
    });
    return scores;
  }

  // A fold that has stopped keeps its last deviance.
  Vector look_ahead(const Vector& lambdas, const StopRule& stop) override {
    const Index first = length(fits_) - count_scouts();
    std::vector<Vector> deviances(fits_.size());
    for_each_fold(first, [&](Index fold) {
      const std::vector<Solution> path = fits_[fold]->look_ahead(lambdas, stop);
      deviances[fold] = context_.engine.held_out(fold, path).deviances;
      deviances[fold].resize(lambdas.size(), path.empty() ? latest_[fold] : deviances[fold].back());
    });
    Vector total(lambdas.size());
    double base = 0;
    for (Index fold = first; fold < length(fits_); ++fold) {
      add_scaled(1, deviances[fold], total);
      base += latest_[fold];
    }
    return relative_to(total, base);
  }

  Route route() const override {
    Route route;
    for (const std::unique_ptr<TrainingFit>& fit : fits_) {
      if (fit) route.add(fit->route());
    }
    return route;
  }

 private:
  Index count_scouts() const {
    const Index folds = length(fits_);
    const Index rows = fits_.back()->null().rows;
    const bool is_wide = context_.problem.cols() > rows;
    const Index needed = folds * (is_wide ? kScoutedWideRows : kScoutedRows) / rows;
    return std::min(folds, std::max((folds + 9) / 10, needed));
  }

  template <class Task>
  void for_each_fold(Index first, const Task& task) {
    const auto cols = static_cast<double>(context_.problem.cols());
    const double cost =
        cols * (4 * static_cast<double>(context_.problem.rows()) + 100 * std::min(cols, 100.0));
    const Index count = length(fits_) - first;
    context_.executor.for_each(count, cost * static_cast<double>(count),
                               [&](Index k, int) { task(first + k); });
  }

  const PathContext& context_;
  const Rows* rows_;
  std::vector<std::unique_ptr<TrainingFit>> fits_;
  /// Each fold's deviance at the last lambda.
  Vector latest_;
};

class LeverageScorer final : public Scorer {
 public:
  LeverageScorer(RidgeLeverage leverage, const Rows& rows, TrainingFit& all, bool wants_links)
      : leverage_(std::move(leverage)), rows_(rows), all_(all), wants_links_(wants_links) {}

  Scores score(const Vector& lambdas, const std::vector<Solution>& solutions) override {
    Scores scores = leave_out(lambdas, solutions);
    latest_ = scores.pooled().back();
    return scores;
  }

  Vector look_ahead(const Vector& lambdas, const StopRule& stop) override {
    return relative_to(leave_out(lambdas, all_.look_ahead(lambdas, stop)).pooled(), latest_);
  }

 private:
  // A row's residual when it is left out is its residual over one less its leverage.
  Scores leave_out(const Vector& lambdas, const std::vector<Solution>& solutions) const {
    const Problem& problem = rows_.problem;
    const Index count = length(solutions);
    Vector ridges(count);
    for (Index k = 0; k < count; ++k) ridges[k] = all_.strength_at(lambdas[k]).ridge;
    const Matrix<double> complements = leverage_.complements(ridges);
    const Links fitted = rows_.links(rows_.training(kAllRows), solutions);
    Scores scores(length(rows_.resamples));
    for (Index fold = 0; fold < length(rows_.resamples); ++fold) {
      const int row = rows_.resamples[fold].held_out.front();
      const double y = problem.y[row] - problem.offset[row];
      scores.held_out[fold] = {Vector(count), problem.weights[row]};
      if (wants_links_) scores.links[fold] = Links(1, count);
      for (Index k = 0; k < count; ++k) {
        const double residual = (y - fitted(row, k)) / complements(row, k);
        if (wants_links_) scores.links[fold](0, k) = y - residual;
        scores.held_out[fold].deviances[k] = problem.weights[row] * residual * residual;
      }
    }
    return scores;
  }

  RidgeLeverage leverage_;
  const Rows& rows_;
  TrainingFit& all_;
  bool wants_links_;
  double latest_ = 0;
};

}  // namespace

Vector Scores::pooled() const {
  Vector total(held_out.front().deviances.size());
  double weight = 0;
  for (const HeldOut& fold : held_out) {
    total.resize(std::min(total.size(), fold.deviances.size()));
    add_scaled(length(total), 1, fold.deviances.data(), total.data());
    weight += fold.weight;
  }
  return relative_to(total, weight);
}

std::unique_ptr<Scorer> make_fold_scorer(const PathContext& context, bool wants_links) {
  return std::make_unique<FoldScorer>(context, wants_links ? &context.engine.rows() : nullptr);
}

std::unique_ptr<Scorer> make_leverage_scorer(RidgeLeverage leverage, const Rows& rows,
                                             TrainingFit& all, bool wants_links) {
  return std::make_unique<LeverageScorer>(std::move(leverage), rows, all, wants_links);
}

}  // namespace honestfit::penalized
