// A ridge path of any loss, in the span of the gradients that it has met.
#pragma once

#include "core/penalized/solvers/working_set.h"

namespace honestfit::penalized {

/// The solutions of a ridge lie close to a space of few dimensions. Newton's method runs there, on
/// the links of a basis, with no pass over the block. The true gradient then checks the result, and
/// if that fails it joins the basis. For least squares this would be Lanczos's method.
class Subspace {
 public:
  /// Starts at `beta`. The working set must stay as it is, and outlive the solver.
  Subspace(WorkingSet& set, const Vector& beta, Executor& executor);

  /// Returns false at a goal that it cannot meet with a basis of a useful size.
  bool run(const Goal* goals, Index count, const Accept& accept);

  double bytes() const {
    return 8 * static_cast<double>((basis_.rows() + links_.rows() + 2 * size_) * size_);
  }

 private:
  /// A point by its coordinates. `descent` is minus the objective's gradient in them.
  struct Reduced {
    double ridge = 0;
    Vector coordinates;
    Vector descent;
    Vector means;
    Vector residual;
    double deviance = 0;
    double objective = 0;
  };

  double orthogonalize(Vector& direction) const;
  void append(const Vector& direction);
  void fill_hessian(Index first);
  void extend_factor(Index first);
  void evaluate(Reduced& point) const;
  Reduced guess(double ridge) const;
  bool step(Reduced& point);
  bool descend(Reduced& point, const Goal& goal);
  void expand(const std::vector<Reduced>& reduced, std::vector<Point>& points);
  bool enrich(Reduced& reduced, const Goal& goal, double share);

  WorkingSet& set_;
  Executor& executor_;
  Index cells_;
  /// The first coordinates are the unpenalised variables. The others' basis is orthonormal, and a
  /// coefficient is its entry there times its `stretch_`, so that all have one penalty.
  Indices unpenalized_;
  Vector stretch_;
  Index size_ = 0;
  Matrix<double> basis_;
  Matrix<double> links_;
  Vector betas_;

  // The loss's Hessian at `means_`, and the factor of it plus a ridge on the coordinates that do
  // not depend on earlier ones.
  Vector means_;
  Matrix<double> hessian_;
  UpdatedCholesky factor_;
  Indices factored_;
  double factored_ridge_ = 0;
  /// Steps since the Hessian was computed, counted by how little they gained.
  double regret_ = 0;

  /// The last solutions, by their ridge.
  std::map<double, Vector> solved_;
};

}  // namespace honestfit::penalized
