// The sum over variables of lasso |b| + ridge b^2 / 2.
#pragma once

#include "core/penalized/penalty/penalty.h"

namespace honestfit::penalized {

class ElasticNet : public Penalty {
 public:
  using Penalty::Penalty;

  bool is_elastic_net() const override { return true; }
  double value(const Variables& variables, const Vector& beta,
               const Strength& strength) const override;
  double violation(const Variables& variables, const Vector& beta, const Vector& pull,
                   const Goal& goal, Index first) const override;
  bool is_smooth_between(const Variables& variables, const Vector& from, const Vector& to,
                         const Strength& strength) const override;
  Vector entries(const Variables& variables, const Vector& pull) const override;
  Matrix<double> entry_bounds(const Screen& screen, const Indices& columns,
                              const std::vector<const Vector*>& residuals,
                              int responses) const override;
  std::unique_ptr<QuadraticSolver> solver(Workspace& workspace, Executor& executor) const override;
};

}  // namespace honestfit::penalized
