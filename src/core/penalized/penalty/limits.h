// Limits on coefficients.
#pragma once

#include "core/penalized/penalty/elastic_net.h"

namespace honestfit::penalized {

/// An interval that holds zero. A change of scale may leave a value just short of its end.
struct Range {
  static constexpr double kSlack = 1e-13;

  bool can_rise(double beta) const { return beta < upper * (1 - kSlack); }
  bool can_fall(double beta) const { return beta > lower * (1 - kSlack); }
  bool ends_at(double beta) const { return !can_rise(beta) || !can_fall(beta); }
  bool holds(double beta) const {
    return beta >= lower * (1 + kSlack) && beta <= upper * (1 + kSlack);
  }

  /// The part of a pull that neither the elastic net nor a limit holds back.
  double unmet_pull(double beta, double pull, const VariableScale& scale,
                    const Strength& strength) const {
    const double smooth = pull - scale.ridge(strength) * beta;
    const double lasso = scale.lasso(strength);
    const double held = beta == 0 ? std::clamp(smooth, -lasso, lasso) : std::copysign(lasso, beta);
    return (smooth > held ? can_rise(beta) : can_fall(beta)) ? smooth - held : 0;
  }

  double lower = -kInfinity;
  double upper = kInfinity;
};

struct Limits {
  /// Those that the problem's settings give, if any.
  explicit Limits(const Problem& problem);

  /// In a solver's units.
  Range of(int column, const VariableScale& scale) const {
    if (column == Variables::kIntercept) return {};
    return {by_column[column].lower / scale.slope, by_column[column].upper / scale.slope};
  }

  /// On the original scale.
  std::vector<Range> by_column;
};

/// The elastic net within limits, and infinity outside them.
class LimitedElasticNet : public ElasticNet {
 public:
  LimitedElasticNet(Vector factors, Limits limits)
      : ElasticNet(std::move(factors)), limits_(std::move(limits)) {}

  bool is_elastic_net() const override { return false; }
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

 protected:
  Limits limits_;

 private:
  Range range(const Variables& variables, Index variable) const {
    return limits_.of(variables.columns[variable / variables.responses],
                      variables.scales[variable]);
  }
};

}  // namespace honestfit::penalized
