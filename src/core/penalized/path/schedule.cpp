// An automatic path ends for one of three reasons.
//  * The training deviance is spent, so smaller lambdas have nothing left to fit.
//  * It is flat, and a look far down the path shows that this is no plateau.
//  * The held-out loss has passed its least, and a few folds sent ahead find nothing lower.
#include "core/penalized/path/schedule.h"

#include <algorithm>
#include <utility>

namespace honestfit::penalized {
namespace {

// Past the main grid there are ten lambdas to a decade.
constexpr double kFurtherStep = 0.7943282347242815;
constexpr Index kFurtherStretch = 20;
// The number of lambdas over which a trend is judged.
constexpr Index kTrend = 5;
// Shares of a loss: what looking ahead must find in training and on held-out rows, and what a
// trend must gain.
constexpr double kHiddenFit = 0.002;
constexpr double kHiddenGain = 0.02;
constexpr double kSlightGain = 1e-4;

class GivenLambdas final : public Schedule {
 public:
  explicit GivenLambdas(Vector lambdas) : lambdas_(std::move(lambdas)) {}

  Vector next() override { return std::exchange(lambdas_, {}); }
  bool pauses(const std::vector<Solution>& /*stretch*/) const override { return false; }

 private:
  Vector lambdas_;
};

Index place_of_least(const Vector& values) {
  return std::min_element(values.begin(), values.end()) - values.begin();
}

double size_of(const Solution& solution) { return static_cast<double>(solution.values.size()); }

class AutomaticLambdas final : public Schedule {
 public:
  AutomaticLambdas(const PathContext& context, const Path& path, TrainingFit& all, Scorer* scorer)
      : context_(context),
        path_(path),
        all_(all),
        scorer_(scorer),
        null_deviance_(all.null().solution.deviance),
        rows_(static_cast<double>(all.null().rows)),
        cols_(static_cast<double>(context.problem.cols())),
        is_least_squares_(context.problem.family->is_least_squares()) {
    const double natural = all.natural_lambda();
    const double top = natural / std::max(context.alpha, kLeastAlpha);
    const double fall = is_wide() ? 1e-2 : 1e-4;
    if (context.alpha < kLeastAlpha) grid_.push_back(2 * kNullLambda * natural);
    for (Index k = 0; k < kPathLength; ++k) {
      grid_.push_back(top * std::pow(fall, static_cast<double>(k) / (kPathLength - 1)));
    }
  }

  Vector next() override {
    const Index done = length(path_.lambdas);
    if (done > 0 && is_complete()) return {};
    if (done < length(grid_)) return {grid_.begin() + done, grid_.end()};
    Vector lambdas{path_.lambdas.back() * kFurtherStep};
    while (length(lambdas) < kFurtherStretch) lambdas.push_back(lambdas.back() * kFurtherStep);
    return lambdas;
  }

  bool pauses(const std::vector<Solution>& stretch) const override {
    const Index done = length(path_.solutions);
    const Index count = length(stretch);
    if (is_spent(stretch)) return true;
    if (count < kTrend || is_short_of_goal(done + count, stretch.back())) return false;
    if (is_flat(stretch)) return true;
    const bool is_on_grid = done + count < length(grid_);
    return may_end_early(done + count) && !(is_on_grid && context_.is_direct()) &&
           may_overfit(stretch);
  }

 private:
  bool is_wide() const { return cols_ >= rows_; }

  // A cheap path is kept whole, for its plots.
  bool may_end_early(Index done) const {
    const bool is_costly =
        rows_ * cols_ * context_.problem.responses > 2e4 && (cols_ > 100 || !is_least_squares_);
    return scorer_ != nullptr && (is_costly || done >= length(grid_));
  }

  bool is_short_of_goal(Index done, const Solution& last) const {
    return done < goal_length_ || (last.deviance > goal_deviance_ && lambda_at(done - 1) > floor());
  }

  double lambda_at(Index place) const {
    const Index beyond = std::max<Index>(place + 1 - length(grid_), 0);
    return grid_[place - beyond] * std::pow(kFurtherStep, beyond);
  }

  // What a fit's deviance on new rows may be. Without folds, it is that of the last fit too small
  // to interpolate the rows.
  double honest_deviance(const std::vector<Solution>& latest) const {
    if (scorer_ != nullptr) {
      if (!path_.deviances.empty()) return path_.deviances[place_of_least(path_.deviances)];
    }
    if (!is_wide()) return latest.back().deviance;
    const auto is_small = [&](const Solution& solution) { return 2 * size_of(solution) <= rows_; };
    for (const std::vector<Solution>* solutions : {&latest, &path_.solutions}) {
      const auto found = std::find_if(solutions->rbegin(), solutions->rend(), is_small);
      if (found != solutions->rend() && size_of(*found) > 0) return found->deviance;
    }
    return 1e-8 * null_deviance_;
  }

  // Squared errors matter in proportion, however small. Other deviances have a natural unit.
  double with_least_unit(double deviance) const {
    const double unit = is_least_squares_ ? 1e-24 * null_deviance_ : std::min(null_deviance_, 10.0);
    return std::max(deviance, 0.1 * unit);
  }

  bool is_spent(const std::vector<Solution>& latest) const {
    const double deviance = latest.back().deviance;
    return deviance <= 1e-3 * null_deviance_ &&
           deviance <= 1e-2 * with_least_unit(honest_deviance(latest));
  }

  bool is_flat(const std::vector<Solution>& latest) const {
    if (length(latest) < kTrend) return false;
    const double now = latest.back().deviance;
    const double gain = latest[latest.size() - 2].deviance - now;
    return gain <= 1e-5 * std::min(null_deviance_ - now, 10 * now);
  }

  // Whether the folds should be asked: the model has grown by more than Akaike's criterion would
  // allow, or is large for the rows and fits them much better than when the stretch began.
  bool may_overfit(const std::vector<Solution>& stretch) const {
    const Solution& first = stretch.front();
    const Solution& recent = stretch[stretch.size() - kTrend];
    const Solution& last = stretch.back();
    const double dispersion = is_least_squares_ ? last.deviance : std::max(last.deviance, 1.0);
    const double price = 2 * dispersion / rows_;
    if (last.deviance < 0.6 * first.deviance && price * size_of(last) > 0.4 * last.deviance) {
      return true;
    }
    return size_of(last) >= 1.3 * size_of(first) &&
           recent.deviance - last.deviance < price * (size_of(last) - size_of(recent));
  }

  // Whether the last lambda is the best, and by a trend that is worth following.
  bool is_gaining(const Vector& losses, double share) const {
    const Index last = length(losses) - 1;
    if (last < kTrend || place_of_least(losses) < last) return false;
    return losses[last - kTrend] - losses[last] > share * with_least_unit(std::abs(losses[last]));
  }

  // A rise is clear at 5%, or sooner if there are rows enough to tell.
  bool has_passed_least() const {
    const Vector& deviances = path_.deviances;
    const Index done = length(deviances);
    const Index best = place_of_least(deviances);
    if (done >= length(grid_) && best == done - 1) {
      return !is_gaining(deviances, 10 * kSlightGain) &&
             !is_gaining(path_.losses, 10 * kSlightGain);
    }
    if (std::max(best, place_of_least(path_.losses)) + kTrend >= done) return false;
    const double rise = std::min(0.05, 12 / rows_);
    return done >= length(grid_) || deviances.back() > (1 + rise) * deviances[best];
  }

  // Below this lambda, only columns that are aliased to within rounding could gain anything.
  double floor() const {
    double least = kInfinity;
    double most = 0;
    for (const double factor : all_.penalty().factors()) {
      if (factor == 0 || std::isinf(factor)) continue;
      least = std::min(least, factor);
      most = std::max(most, factor);
    }
    const double left = path_.solutions.back().deviance / null_deviance_;
    return all_.natural_lambda() * std::sqrt(left) * (context_.alpha == 1 ? 1e-8 : 1e-12) *
           (context_.problem.standardize ? 1 : 1e-12) * least / most;
  }

  // Lambdas below the path's last, by these ratios and then by the last of them, to the floor.
  Vector strides(const Vector& ratios) const {
    const double lowest = floor();
    Vector lambdas;
    for (double lambda = path_.lambdas.back(); lambda > 2 * lowest;) {
      lambda = std::max(lambda * ratios[std::min(lambdas.size(), ratios.size() - 1)], lowest);
      lambdas.push_back(lambda);
    }
    return lambdas;
  }

  bool finds_hidden_fit() {
    const double enough = (1 - kHiddenFit) * path_.solutions.back().deviance;
    const auto is_lower = [&](const std::vector<Solution>& ahead) {
      return !ahead.empty() && ahead.back().deviance < enough;
    };
    const std::vector<Solution> ahead = all_.look_ahead(strides({1e-4}), is_lower);
    if (!is_lower(ahead)) return false;
    goal_deviance_ = (1 + kHiddenFit / 2) * ahead.back().deviance;
    return true;
  }

  // The scouts stop once they fit their own rows far better than any fit has predicted others.
  bool finds_hidden_gain() {
    const double least = path_.deviances[place_of_least(path_.deviances)];
    const double spent = least * (is_wide() && context_.problem.standardize ? 0.25 : 0.05);
    if (path_.solutions.back().deviance < spent) return false;
    const Vector lambdas = strides({0.5, 0.5, 0.4, 0.3, 0.2, 0.1, 0.03, 0.01, 1e-3});
    const Vector shares = scorer_->look_ahead(
        lambdas, [&](const std::vector<Solution>& ahead) { return ahead.back().deviance < spent; });
    const auto wins = [&](double share) {
      return share * path_.deviances.back() < least - kHiddenGain * with_least_unit(least);
    };
    const Index first = std::find_if(shares.begin(), shares.end(), wins) - shares.begin();
    if (first == length(shares)) return false;
    goal_length_ = length(path_.lambdas) + 1;
    while (lambda_at(goal_length_ - 1) > lambdas[first]) ++goal_length_;
    return true;
  }

  bool is_complete() {
    const std::vector<Solution>& solutions = path_.solutions;
    const Index done = length(solutions);
    if (is_spent(solutions) || path_.lambdas.back() < floor()) return true;
    if (is_short_of_goal(done, solutions.back())) return false;
    if (is_flat(solutions)) return !is_gaining(path_.losses, kSlightGain) && !finds_hidden_fit();
    return may_end_early(done) && has_passed_least() && !finds_hidden_gain();
  }

  const PathContext& context_;
  const Path& path_;
  TrainingFit& all_;
  Scorer* scorer_;
  double null_deviance_;
  double rows_;
  double cols_;
  bool is_least_squares_;
  Vector grid_;
  /// What looking ahead has found: the path goes on until it is this long, and fits this well.
  Index goal_length_ = 0;
  double goal_deviance_ = kInfinity;
};

}  // namespace

std::unique_ptr<Schedule> make_schedule(const Vector& lambdas, const PathContext& context,
                                        const Path& path, TrainingFit& all, Scorer* scorer) {
  if (!lambdas.empty()) return std::make_unique<GivenLambdas>(lambdas);
  if (all.null().largest_pull == 0) return std::make_unique<GivenLambdas>(Vector{1});
  return std::make_unique<AutomaticLambdas>(context, path, all, scorer);
}

}  // namespace honestfit::penalized
