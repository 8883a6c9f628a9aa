// Preconditioned conjugate gradients on the subgradient of least norm. A coefficient that would
// cross zero stops there and one at zero joins when it violates optimality, with no restart, so
// the active set settles while the rest converges.
#include "core/penalized/conjugate.h"

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

constexpr int kMostIterations = 2000;

class ConjugateGradients {
 public:
  ConjugateGradients(const WorkingSet& set, const Point& point, const Penalty& penalty,
                     const Tolerance& tolerance)
      : set_(set),
        means_(point.means),
        size_(set.variables()),
        beta_(point.beta),
        pull_(point.pull),
        residual_(point.residual),
        variables_(size_),
        descent_(size_),
        direction_(size_),
        clipped_(size_) {
    const int responses = set.responses();
    Vector weights(set.rows().size());
    for (int k = 0; k < responses; ++k) {
      Vector diagonal(set.positions(), 1);
      if (!set.likelihood().is_quadratic()) {
        set.likelihood().curvature(means_, k, k, weights.data());
        diagonal = set.block().weighted_squares(set.positions(), weights.data());
      }
      for (Index position = 0; position < set.positions(); ++position) {
        const VariableScale& scale = set.scales()[position * responses + k];
        variables_[position * responses + k] = {scale.lasso(penalty), scale.ridge(penalty),
                                                1 / (diagonal[position] + scale.ridge(penalty)),
                                                1 / tolerance.of(scale)};
      }
    }
  }

  Vector run(double goal, Executor& executor) {
    for (int iteration = 0; iteration < kMostIterations; ++iteration) {
      executor.checkpoint();
      if (!find_direction(goal) || !move()) break;
    }
    return beta_;
  }

 private:
  struct Variable {
    double lasso;
    double ridge;
    double preconditioner;
    double inverse_tolerance;
  };

  // Polak and Ribiere's rule. Returns false once the goal is met.
  bool find_direction(double goal) {
    double worst = 0;
    double size = 0;
    double overlap = 0;
    for (Index j = 0; j < size_; ++j) {
      const Variable& variable = variables_[j];
      const double smooth = pull_[j] - variable.ridge * beta_[j];
      const double bound = std::min(std::max(smooth, -variable.lasso), variable.lasso);
      const double descent =
          smooth - (beta_[j] == 0 ? bound : std::copysign(variable.lasso, beta_[j]));
      worst = std::max(worst, std::abs(descent) * variable.inverse_tolerance);
      size += descent * descent * variable.preconditioner;
      overlap += descent * descent_[j] * variable.preconditioner;
      descent_[j] = descent;
    }
    if (worst <= goal) return false;
    const double momentum = last_size_ > 0 ? std::max((size - overlap) / last_size_, 0.0) : 0;
    last_size_ = size;
    for (const double kept : {momentum, 0.0}) {
      for (Index j = 0; j < size_; ++j) {
        const double carried = beta_[j] == 0 ? 0 : kept * direction_[j];
        direction_[j] = descent_[j] * variables_[j].preconditioner + carried;
      }
      slope_ = dot(descent_, direction_);
      if (slope_ > 0.01 * size) break;
    }
    return true;
  }

  // Takes the best step along the direction, halved until stopping at zero leaves it a descent.
  bool move() {
    set_.multiply(direction_, change_);
    curved_ = change_;
    set_.likelihood().apply_curvature(means_, curved_);
    double curvature = dot(change_, curved_);
    for (Index j = 0; j < size_; ++j) {
      curvature += variables_[j].ridge * direction_[j] * direction_[j];
    }
    if (!(curvature > 0)) return false;
    double step = slope_ / curvature;
    for (int attempt = 0; !try_step(step, curvature); ++attempt, step /= 2) {
      if (attempt == 60) return false;
    }
    set_.cross(residual_, pull_);
    return true;
  }

  bool try_step(double step, double curvature) {
    double gain = step * (slope_ - step * curvature / 2);
    crossing_.clear();
    for (int j = 0; j < size_; ++j) {
      const double next = beta_[j] + step * direction_[j];
      if (next * beta_[j] < 0 && variables_[j].lasso > 0) {
        crossing_.push_back(j);
        clipped_[j] = -next;
        gain -= next * (descent_[j] + variables_[j].ridge * (next / 2 - step * direction_[j]));
      }
    }
    if (!crossing_.empty()) {
      set_.multiply(clipped_, correction_);
      for (const int j : crossing_) clipped_[j] = 0;
      gain -= step * dot(correction_, curved_);
      curved_correction_ = correction_;
      set_.likelihood().apply_curvature(means_, curved_correction_);
      gain -= dot(correction_, curved_correction_) / 2;
      if (gain < 0.01 * step * slope_) return false;
      add_scaled(-1, curved_correction_, residual_);
    }
    add_scaled(-step, curved_, residual_);
    add_scaled(step, direction_, beta_);
    for (const int j : crossing_) beta_[j] = 0;
    return true;
  }

  const WorkingSet& set_;
  const Vector& means_;
  Index size_;
  Vector beta_;
  Vector pull_;
  Vector residual_;
  std::vector<Variable> variables_;
  Vector descent_;
  Vector direction_;
  Vector clipped_;
  Indices crossing_;
  double last_size_ = 0;
  double slope_ = 0;
  // By row: the direction's change of the link, that of stopping at zero, and both times the
  // curvature.
  Vector change_;
  Vector curved_;
  Vector correction_;
  Vector curved_correction_;
};

}  // namespace

Vector conjugate_step(const WorkingSet& set, const Point& point, const Penalty& penalty,
                      const Tolerance& tolerance, double goal, Executor& executor) {
  return ConjugateGradients(set, point, penalty, tolerance).run(goal, executor);
}

}  // namespace honestfit::penalized
