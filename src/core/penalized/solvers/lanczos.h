// Least squares with a ridge penalty, for a whole path from one Krylov space.
#pragma once

#include "core/penalized/penalty/penalty.h"

namespace honestfit::penalized {

/// In variables that are all penalised alike, the system is (A + ridge I) z = c, and Lanczos's
/// basis for A and c serves every ridge. Kept orthogonal, it ends within rank(A) steps.
class Lanczos {
 public:
  /// Overwrites its second argument with H times its first.
  using Product = std::function<void(const Vector&, Vector&)>;
  /// Receives coefficients, their pull and their violation, and returns whether to go on.
  using Accept = std::function<bool(const Vector&, const Vector&, double)>;

  /// `pull` is that at zero. Any intercept stays there, so the columns must then be centred.
  Lanczos(Product hessian, const Variables& variables, Vector pull, Executor& executor);

  /// Returns whether every one of the `count` goals was accepted and the path goes on.
  bool run(const Goal* goals, Index count, const Accept& accept);

  double bytes() const { return 8 * static_cast<double>(basis_.rows() * basis_.cols()); }

 private:
  void extend();
  double solve(const Goal& goal, Vector& coordinates);

  Product hessian_;
  Executor& executor_;
  std::vector<VariableScale> scales_;
  /// By variable, b over z.
  Vector stretch_;
  double most_root_factor_ = 0;
  Matrix<double> basis_;
  /// The next basis vector, before it is scaled.
  Vector next_;
  /// A in the basis. `beside_` begins with the length of c, and ends with that of `next_`.
  Vector diagonal_;
  Vector beside_;
};

}  // namespace honestfit::penalized
