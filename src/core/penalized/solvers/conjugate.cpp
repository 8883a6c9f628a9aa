// Preconditioned conjugate gradients on the subgradient of least norm, with a model in each lane.
// A coefficient that would cross zero stops there and one at zero joins when it violates
// optimality, with no restart, so the active set settles while the rest converges.
#include "core/penalized/solvers/conjugate.h"

#include "core/linalg/sign_bits.h"

namespace honestfit::penalized {
namespace {

using simd::Bits;
using simd::Signed;

constexpr int kLanes = Floats::kCount;
// A new model costs about as much as this many iterations, and is due at this share of the
// violation.
constexpr int kFewestIterations = 12;
constexpr double kEnough = 0.02;
constexpr int kMostHalvings = 40;
// Below this share of its first violation, a lane's progress is only rounding.
constexpr float kLeastShare = 1e-6F;
// If the Hessian is singular, a lane that chases rounding runs away along the flat direction.
constexpr float kLeastSingularShare = 2e-4F;
// Stands for zero in a variable that is about to leave it, and gives its sign.
constexpr float kTiny = 1e-30F;

float narrow(double value) { return static_cast<float>(std::clamp(value, -1e30, 1e30)); }

// A variable at zero descends by as much as its slack exceeds its penalty.
template <class V>
HONESTFIT_INLINE void descent_of(V& descent, const Signed<V>& beta, const V& slack,
                                 const V& lasso) {
  const V held = V(Bits<V>(lasso) & ~beta.is_nonzero);
  V excess;
  simd::take_magnitude(excess, slack);
  excess -= held;
  simd::drop_negative(excess);
  simd::copy_sign(descent, excess, slack);
}

// The lanes in which a penalised coefficient would change its sign.
template <class V>
HONESTFIT_INLINE void find_crossing(Bits<V>& crosses, const Signed<V>& beta, const V& next,
                                    const V& lasso) {
  Bits<V> flips;
  simd::find_opposite(flips, beta, next);
  crosses = flips & Signed<V>(lasso).is_nonzero;
}

/// What the lanes share about a variable. Each has its own multiple of the penalties and the goal.
struct Variable {
  float lasso;
  float ridge;
  float preconditioner;
  float inverse_goal;
};

/// A variable in every lane. Its coefficient is start + moved, and its slack is the pull less the
/// ridge's and, away from zero, the lasso's. Only changes are rounded, so they can be tiny.
struct State {
  Floats start;
  Floats moved;
  Floats slack;
};

class ConjugateGradients {
 public:
  ConjugateGradients(const WorkingSet& set, const LaneColumns& columns,
                     const std::vector<Quadratic>& models)
      : set_(set),
        block_(*columns.block),
        models_(models),
        positions_(columns.positions),
        size_(first_of(set.responses())),
        rows_(length(set.rows())),
        curvature_(set.loss().lane_curvature(means_of(models))),
        pull_unit_(
            set.worst_violation(*models.back().point, {models.back().goal.strength, {0, 1}})),
        variables_(size_),
        states_(size_),
        direction_(size_),
        product_(size_),
        change_(rows_ * set.responses()) {
    block_.use_lanes(length(models));
    load_states();
    load_variables();
    hold_twins(columns.is_twin);
  }

  Steps run(int most_iterations, Executor& executor) {
    Progress progress = advance({});
    first_worst_ = progress.worst;
    int iteration = 0;
    for (; iteration < most_iterations && !is_enough(progress, iteration); ++iteration) {
      executor.checkpoint();
      turn(progress);
      progress = advance(find_step());
    }
    return {coefficients(), iteration == most_iterations};
  }

 private:
  /// With g the descent and M the preconditioner: g'Mg, the same with the last descent for one g,
  /// g times the last direction, and the largest violation.
  struct Progress {
    Floats size;
    Floats overlap;
    Floats carried;
    Floats worst;
  };

  static loss::LaneMeans means_of(const std::vector<Quadratic>& models) {
    loss::LaneMeans means(models.size());
    for (Index k = 0; k < length(models); ++k) means[k] = &models[k].point->means;
    return means;
  }

  // The lanes hold one response's variables after another's.
  Index first_of(int response) const {
    Index count = 0;
    for (int k = 0; k < response; ++k) count += length(positions_[k]);
    return count;
  }

  template <class Visit>
  void for_each_variable(const Visit& visit) const {
    const Index responses = set_.responses();
    for (Index k = 0, at = 0; k < responses; ++k) {
      for (const int position : positions_[k]) visit(position * responses + k, at++);
    }
  }

  void load_states() {
    const double by_pull = 1 / pull_unit_;
    const double by_beta = curvature_->unit() / pull_unit_;
    for_each_variable([&](Index j, Index at) {
      const VariableScale& scale = set_.scales()[j];
      for (Index lane = 0; lane < length(models_); ++lane) {
        const Quadratic& model = models_[lane];
        const double beta = model.point->beta[j];
        const double lasso = scale.lasso(model.goal.strength);
        const double smooth = model.point->pull[j] - scale.ridge(model.goal.strength) * beta;
        const bool is_held = beta == 0 && std::abs(smooth) <= lasso;
        const double side = is_held ? 0 : std::copysign(1.0, beta == 0 ? smooth : beta);
        states_[at].start[lane] = narrow(side * std::max<double>(std::abs(beta) * by_beta, kTiny));
        states_[at].slack[lane] = narrow((smooth - side * lasso) * by_pull);
      }
    });
  }

  // One preconditioner serves every lane: the Hessian's diagonal in the last, which is slowest.
  void load_variables() {
    const Quadratic& last = models_.back();
    const auto ratio = [](double a, double b) { return b > 0 ? narrow(a / b) : 0; };
    const VariableScale plain{1, 1};
    for (Index lane = 0; lane < length(models_); ++lane) {
      lassos_[lane] = ratio(models_[lane].goal.strength.lasso, models_.front().goal.strength.lasso);
      ridges_[lane] = ratio(models_[lane].goal.strength.ridge, models_.front().goal.strength.ridge);
      goals_[lane] = ratio(models_[lane].goal.tolerance.of(plain), last.goal.tolerance.of(plain));
    }
    Vector diagonal;
    Vector weights(rows_);
    for (int k = 0; k < set_.responses(); ++k) {
      Vector part(positions_[k].size(), 1);
      if (!set_.loss().has_constant_curvature()) {
        set_.loss().positive_curvature(last.point->means, k, k, weights.data());
        part = set_.block().weighted_squares(positions_[k], weights.data());
      }
      diagonal.insert(diagonal.end(), part.begin(), part.end());
    }
    for_each_variable([&](Index j, Index at) {
      const VariableScale& scale = set_.scales()[j];
      const double curvature =
          (diagonal[at] + scale.ridge(last.goal.strength)) / curvature_->unit();
      variables_[at] = {narrow(scale.lasso(models_.front().goal.strength) / pull_unit_),
                        narrow(scale.ridge(models_.front().goal.strength) / curvature_->unit()),
                        narrow(1 / std::max(curvature, 1e-12)),
                        narrow(pull_unit_ / last.goal.tolerance.of(scale))};
    });
  }

  // With no ridge, any split between twins is optimal. The first takes all, as in an active set.
  void hold_twins(const std::vector<bool>& is_twin) {
    for_each_variable([&](Index j, Index at) {
      if (!is_twin[j / set_.responses()] || variables_[at].ridge > 0) return;
      const auto is_zero = [j](const Quadratic& model) { return model.point->beta[j] == 0; };
      if (std::all_of(models_.begin(), models_.end(), is_zero)) variables_[at] = {};
    });
  }

  std::vector<Vector> coefficients() const {
    std::vector<Vector> betas;
    betas.reserve(models_.size());
    for (const Quadratic& model : models_) betas.push_back(model.point->beta);
    const double unit = pull_unit_ / curvature_->unit();
    for_each_variable([&](Index j, Index at) {
      for (Index lane = 0; lane < length(betas); ++lane) {
        const float moved = states_[at].moved[lane];
        double& beta = betas[lane][j];
        beta = states_[at].start[lane] + moved == 0 ? 0 : beta + unit * moved;
      }
    });
    return betas;
  }

  // Moves each lane by its step along the direction, whose product with the Hessian is at hand.
  Progress advance(const Floats& steps) {
    const auto totals = simd::sweep<float, 4>(
        size_, [steps, lassos = lassos_, ridges = ridges_, variables = variables_.data(),
                states = states_.data(), directions = direction_.data(),
                products = product_.data()](Index j, auto part, auto* total) HONESTFIT_LAMBDA {
          using V = typename decltype(part)::V;
          const Variable variable = variables[j];
          State& state = states[j];
          const V lasso = variable.lasso * part(lassos);
          const V beta = part(state.start) + part(state.moved);
          const Signed<V> before(beta);
          V last_descent;
          descent_of(last_descent, before, part(state.slack), lasso);

          V change = part(steps) * part(directions[j]);
          Bits<V> stops;
          find_crossing(stops, before, beta + change, lasso);
          part(state.moved) += change;
          simd::assign_where(stops, part(state.moved), V(-part(state.start)));
          simd::assign_where(stops, change, V(-beta));
          const Signed<V> after(part(state.start) + part(state.moved));
          part(state.slack) += lasso * (before.sign - after.sign);
          part(state.slack) -=
              part(steps) * part(products[j]) + variable.ridge * part(ridges) * change;

          V descent;
          descent_of(descent, after, part(state.slack), lasso);
          part(directions[j]) = V(Bits<V>(part(directions[j])) & after.is_nonzero);
          part(products[j]) = variable.preconditioner * descent;
          total[0] += part(products[j]) * descent;
          total[1] += part(products[j]) * last_descent;
          total[2] += part(directions[j]) * descent;
          V violation;
          simd::take_magnitude(violation, V(descent * variable.inverse_goal));
          simd::raise_to(total[3], violation);
        });
    return {totals[0], totals[1], totals[2], totals[3]};
  }

  bool is_spent(const Progress& progress, int lane) const {
    const float share = set_.loss().has_free_level() ? kLeastSingularShare : kLeastShare;
    return stalled_[lane] || !(progress.worst[lane] > share * first_worst_[lane]);
  }

  // Every lane has met its goal, or the others have come so far that a new model would do more.
  bool is_enough(const Progress& progress, int iterations) const {
    double logs = 0;
    int open = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      if (is_spent(progress, lane) || progress.worst[lane] <= 0.7F * goals_[lane]) continue;
      logs += std::log(progress.worst[lane] / first_worst_[lane]);
      ++open;
    }
    return open == 0 || (iterations >= kFewestIterations && logs <= open * std::log(kEnough));
  }

  // Polak and Ribiere's rule. A lane that has met its goal goes on, as that costs nothing.
  void turn(const Progress& progress) {
    Floats fresh;
    Floats kept;
    for (int lane = 0; lane < kLanes; ++lane) {
      const float size = progress.size[lane];
      slopes_[lane] = 0;
      if (is_spent(progress, lane)) continue;
      const float gained = std::max(size - progress.overlap[lane], 0.0F);
      fresh[lane] = 1;
      kept[lane] = last_sizes_[lane] > 0 ? gained / last_sizes_[lane] : 0;
      if (!(kept[lane] * progress.carried[lane] > -0.99F * size)) kept[lane] = 0;
      slopes_[lane] = size + kept[lane] * progress.carried[lane];
    }
    last_sizes_ = progress.size;
    ridge_curvature_ = simd::sweep<float>(
        size_, [fresh, kept, variables = variables_.data(), directions = direction_.data(),
                descents = product_.data()](Index j, auto part, auto* total) HONESTFIT_LAMBDA {
          part(directions[j]) = part(fresh) * part(descents[j]) + part(kept) * part(directions[j]);
          total[0] += variables[j].ridge * part(directions[j]) * part(directions[j]);
        })[0];
  }

  void multiply_direction() {
    for (int k = 0; k < set_.responses(); ++k) {
      block_.multiply(positions_[k], direction_.data() + first_of(k), &change_[k * rows_]);
    }
  }

  // The best step along the direction, halved until stopping at zero leaves it a descent. Leaves in
  // `product_` the Hessian times what is then left of the direction.
  Floats find_step() {
    multiply_direction();
    const Floats curved = curvature_->form(change_);
    Floats steps;
    for (int lane = 0; lane < kLanes; ++lane) {
      const float step = slopes_[lane] / (curved[lane] + ridges_[lane] * ridge_curvature_[lane]);
      stalled_[lane] = !(step > 0 && std::isfinite(step));
      steps[lane] = stalled_[lane] ? 0 : step;
    }
    for (int attempt = 0; !try_steps(steps, attempt == kMostHalvings); ++attempt) {
      multiply_direction();
    }
    for (int k = 0; k < set_.responses(); ++k) {
      block_.cross(positions_[k], &change_[k * rows_], product_.data() + first_of(k));
    }
    return steps;
  }

  // Shortens the steps that fail, and if there are none leaves the curved change of the links.
  bool try_steps(Floats& steps, bool is_last) {
    const auto [slope, ridge] = stop_at_zero(steps);
    const Floats curved = curvature_->apply(change_);
    bool succeeded = true;
    for (int lane = 0; lane < kLanes; ++lane) {
      const float curvature = curved[lane] + ridges_[lane] * (ridge_curvature_[lane] + ridge[lane]);
      const float gain = slopes_[lane] + slope[lane] - steps[lane] * curvature / 2;
      if (steps[lane] == 0 || gain >= 0.01F * slopes_[lane]) continue;
      succeeded = false;
      stalled_[lane] = is_last;
      steps[lane] = is_last ? 0 : steps[lane] / 2;
    }
    return succeeded;
  }

  // Takes out of `change_` the part of the direction that would carry a coefficient past zero.
  // Returns what that adds to the slope and to the ridge's curvature.
  std::array<Floats, 2> stop_at_zero(const Floats& steps) {
    std::array<Floats, 2> added;
    for (int k = 0; k < set_.responses(); ++k) {
      const Index first = first_of(k);
      crossing_.clear();
      cuts_.clear();
      simd::sweep<float>(
          length(positions_[k]),
          [&, steps, first](Index at, auto part, auto* /*total*/) HONESTFIT_LAMBDA {
            using V = typename decltype(part)::V;
            const Index j = first + at;
            const V beta = part(states_[j].start) + part(states_[j].moved);
            const V next = beta + part(steps) * part(direction_[j]);
            Bits<V> stops;
            find_crossing(stops, Signed<V>(beta), next, variables_[j].lasso * part(lassos_));
            if (!simd::any(stops)) return;
            if (crossing_.empty() || crossing_.back() != positions_[k][at]) {
              crossing_.push_back(positions_[k][at]);
              cuts_.emplace_back();
            }
            const V cut = V(Bits<V>(-next / part(steps)) & stops);
            part(cuts_.back()) = cut;
            part(added[0]) += part(states_[j].slack) * cut;
            part(added[1]) += variables_[j].ridge * cut * (cut + 2.0F * part(direction_[j]));
          });
      if (!crossing_.empty()) block_.add_product(crossing_, cuts_.data(), &change_[k * rows_]);
    }
    return added;
  }

  const WorkingSet& set_;
  LaneBlock& block_;
  const std::vector<Quadratic>& models_;
  const std::vector<Indices>& positions_;
  Index size_;
  Index rows_;
  std::unique_ptr<loss::LaneCurvature> curvature_;
  /// The last model's violation. With it and the curvature's unit, any scale suits single
  /// precision.
  double pull_unit_;

  std::vector<Variable> variables_;
  std::vector<State> states_;
  std::vector<Floats> direction_;
  /// The Hessian times the direction until a step is taken, and then the preconditioned descent.
  std::vector<Floats> product_;
  /// By row and response: the direction's change of the link, and then the curvature times that.
  std::vector<Floats> change_;
  Indices crossing_;
  std::vector<Floats> cuts_;

  Floats lassos_;
  Floats ridges_;
  Floats goals_;
  Floats first_worst_;
  Floats slopes_;
  Floats last_sizes_;
  Floats ridge_curvature_;
  std::array<bool, kLanes> stalled_{};
};

}  // namespace

Steps conjugate_steps(const WorkingSet& set, const LaneColumns& columns,
                      const std::vector<Quadratic>& models, int most_iterations,
                      Executor& executor) {
  return ConjugateGradients(set, columns, models).run(most_iterations, executor);
}

}  // namespace honestfit::penalized
