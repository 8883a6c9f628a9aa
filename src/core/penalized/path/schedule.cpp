// An automatic path ends for one of three reasons.
//  * The training deviance is spent, so smaller lambdas have nothing left to fit.
//  * It is flat, and a look far down the path shows that this is no plateau.
//  * The held-out loss has passed its least, and a few folds sent ahead find nothing lower.
#include "core/penalized/path/schedule.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace honestfit::penalized {
namespace {

// Past the main grid the steps lengthen, until there are ten to a decade.
constexpr double kFurtherStep = 0.7943282347242815;
constexpr double kLengthening = 0.98;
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

// Whether the earlier columns leave one of the first `cols` far less of its variance than chance
// would, yet more than rounding.
bool has_near_alias(const Moments& moments, double rows, Index cols, Executor& executor) {
  Indices all(cols);
  std::iota(all.begin(), all.end(), 0);
  UpdatedCholesky factor;
  Indices kept;
  factor.extend(moments.cross, all, Vector(cols), 0, kept, executor);
  for (Index k = 0; k < length(kept); ++k) {
    const double by_chance = 1 - static_cast<double>(k + 1) / rows;
    if (std::pow(factor.pivot(k), 2) < 0.04 * by_chance * moments.cross(kept[k], kept[k]))
      return true;
  }
  return false;
}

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
    main_length_ = length(grid_);
    step_ = std::pow(fall, 1.0 / (kPathLength - 1));
  }

  Vector next() override {
    const Index done = length(path_.lambdas);
    if (done > 0 && is_complete()) return {};
    const Index last = done < main_length_ ? main_length_ : done + kFurtherStretch;
    while (length(grid_) < last) {
      step_ = std::max(step_ * kLengthening, kFurtherStep);
      grid_.push_back(grid_.back() * step_);
    }
    return {grid_.begin() + done, grid_.begin() + last};
  }

  bool pauses(const std::vector<Solution>& stretch) const override {
    const Index done = length(path_.solutions);
    const Index count = length(stretch);
    if (is_spent(stretch)) return true;
    if (is_short_of_goal(done + count, stretch.back())) return false;
    if (is_flat(stretch)) return true;
    const bool is_on_grid = done + count < main_length_;
    const Index fewest = all_.keeps_solver() ? (is_on_grid ? kTrend : 3) : 2 * kTrend;
    return count >= fewest && may_end_early(done + count) &&
           !(is_on_grid && context_.is_direct()) && may_overfit(stretch);
  }

 private:
  bool is_wide() const { return cols_ >= rows_; }

  // A cheap path is kept whole, for its plots.
  bool may_end_early(Index done) const {
    const bool is_costly =
        rows_ * cols_ * context_.problem.responses > 2e4 && (cols_ > 100 || !is_least_squares_);
    return scorer_ != nullptr && (is_costly || done >= main_length_);
  }

  bool is_short_of_goal(Index done, const Solution& last) const {
    const double lambda = grid_[done - 1];
    return lambda > goal_lambda_ || (last.deviance > goal_deviance_ && lambda > floor());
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

  // Whether the folds should be asked: the model has grown much, or gains less than Akaike's
  // criterion demands, or is large for the rows and fits them much better than at the last pause.
  bool may_overfit(const std::vector<Solution>& stretch) const {
    const Solution& first = path_.solutions.empty() ? stretch.front() : path_.solutions.back();
    const Solution& recent = stretch[std::max<Index>(length(stretch) - kTrend, 0)];
    const Solution& last = stretch.back();
    const double size = size_of(last);
    const double growth = size / std::max(size_of(first), 1.0);
    if (growth > 1.6 && size > 0.15 * rows_ && context_.alpha > 0) return true;
    const double dispersion = is_least_squares_ ? last.deviance : std::max(last.deviance, 1.0);
    const double price = 2 * dispersion / rows_;
    if (last.deviance < 0.6 * first.deviance && price * size > 0.4 * last.deviance) return true;
    // A ridge's size says nothing of its freedom while it has hardly begun to fit.
    const double gain = recent.deviance - last.deviance;
    const bool is_slowing = gain < 0.1 * (null_deviance_ - last.deviance);
    const double freed = size - size_of(recent) + (is_slowing ? 0.03 * std::min(size, rows_) : 0);
    return (growth > 1.3 || length(stretch) >= 2 * kTrend) && gain < price * freed;
  }

  // Whether the last lambda is the best, and by a trend that is worth following.
  bool is_gaining(const Vector& losses, double share) const {
    const Index last = length(losses) - 1;
    if (last < kTrend || place_of_least(losses) < last) return false;
    return losses[last - kTrend] - losses[last] > share * with_least_unit(std::abs(losses[last]));
  }

  // A rise is clear at 3%, or sooner if there are rows enough to tell, or if it goes on steadily
  // where nothing can hide or the fit has begun to interpolate.
  bool has_passed_least() {
    const Vector& deviances = path_.deviances;
    const Index done = length(deviances);
    const Index best = place_of_least(deviances);
    if (done >= main_length_ && best == done - 1) {
      return !is_gaining(deviances, 10 * kSlightGain) &&
             !is_gaining(path_.losses, 10 * kSlightGain);
    }
    const Index latest = std::max(best, place_of_least(path_.losses));
    const double fall = path_.lambdas[latest] / path_.lambdas.back();
    if (fall < 1.3 || done - latest < 3) return false;
    const bool interpolates = path_.solutions.back().deviance < 0.1 * deviances[best];
    if (done >= main_length_ || (interpolates && fall > 2)) return true;
    if (deviances.back() > (1 + std::min(0.03, 8 / rows_)) * deviances[best]) return true;
    return fall > 1.8 && std::is_sorted(deviances.begin() + best, deviances.end()) &&
           !may_hide_signal();
  }

  // Only a combination of columns that is small on the penalty's scale can enter long after the
  // others. Where that costs little beside the path, the moments show whether there is one.
  bool may_hide_signal() {
    if (may_hide_signal_) return *may_hide_signal_;
    const auto [least, most] = factor_range();
    const bool is_known = context_.problem.standardize && most <= 2 * least && !is_wide() &&
                          cols_ <= 800 && context_.problem.centers();
    return may_hide_signal_.emplace(!is_known ||
                                    has_near_alias(context_.engine.moments(), rows_,
                                                   context_.problem.cols(), context_.executor));
  }

  std::pair<double, double> factor_range() const {
    double least = kInfinity;
    double most = 0;
    for (const double factor : all_.penalty().factors()) {
      if (factor == 0 || std::isinf(factor)) continue;
      least = std::min(least, factor);
      most = std::max(most, factor);
    }
    return {least, most};
  }

  // Below this lambda, only columns that are aliased to within rounding could gain anything.
  double floor() const {
    const auto [least, most] = factor_range();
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
    if (!may_hide_signal()) return false;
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
  // Where a crowd of columns is entering, those will fit the rows before anything hidden can.
  bool finds_hidden_gain() {
    const double least = path_.deviances[place_of_least(path_.deviances)];
    const auto [least_factor, most_factor] = factor_range();
    const bool is_crowded =
        is_wide() && context_.problem.standardize && most_factor <= 2 * least_factor;
    const auto is_overfitted = [&](const std::vector<Solution>& ahead) {
      if (!is_crowded) return ahead.back().deviance < 0.05 * least;
      return ahead.back().deviance < 0.25 * least ||
             (context_.alpha > 0 && size_of(ahead.back()) > 0.15 * rows_);
    };
    if (is_overfitted(path_.solutions) || !may_hide_signal()) return false;
    const Vector lambdas = strides({0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.03, 0.01, 1e-3});
    const Vector shares = scorer_->look_ahead(lambdas, is_overfitted);
    const auto wins = [&](double share) {
      return share * path_.deviances.back() < least - kHiddenGain * with_least_unit(least);
    };
    const Index first = std::find_if(shares.begin(), shares.end(), wins) - shares.begin();
    if (first == length(shares)) return false;
    goal_lambda_ = lambdas[first];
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
  Index main_length_;
  /// The ratio of the grid's last two lambdas.
  double step_;
  /// What looking ahead has found: the path goes on to this lambda, and until it fits this well.
  double goal_lambda_ = kInfinity;
  double goal_deviance_ = kInfinity;
  std::optional<bool> may_hide_signal_;
};

}  // namespace

std::unique_ptr<Schedule> make_schedule(const Vector& lambdas, const PathContext& context,
                                        const Path& path, TrainingFit& all, Scorer* scorer) {
  if (!lambdas.empty()) return std::make_unique<GivenLambdas>(lambdas);
  if (all.null().largest_pull == 0) return std::make_unique<GivenLambdas>(Vector{1});
  return std::make_unique<AutomaticLambdas>(context, path, all, scorer);
}

}  // namespace honestfit::penalized
