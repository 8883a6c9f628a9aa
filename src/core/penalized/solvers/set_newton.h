// The group lasso on a quadratic, in orthonormal coordinates: z'Hz / 2 - c'z + lasso * the sum over
// sets of weight * |z|.
#pragma once

#include "core/penalized/penalty/sets.h"

namespace honestfit::penalized {

/// Sets enter and leave by steps of their own. Those that are not at zero, where the penalty is
/// smooth, move together by Newton's method. Its systems are solved by conjugate gradients, with
/// each set's own curvature as the preconditioner until a Cholesky factor would have been cheaper.
class SetNewton {
 public:
  struct Member {
    Index start;
    Index count;
    double weight;
    double allowed = 0;
    /// Of its own block of H: the mean eigenvalue, and a bound on the largest.
    double typical = 0;
    double largest = 0;
    /// While it is active: the length of z, and the penalty's curvature across z.
    double size = 0;
    double bend = 0;
    /// Where it is in the factor, if it is.
    Index factored_at = -1;
  };

  SetNewton(UpdatedCholesky& factor, Executor& executor) : factor_(factor), executor_(executor) {
    clear();
  }

  void clear();

  /// Adds a set at zero. `fill(column, out)` gives its columns of H, down to its own last row.
  void add(Index count, double weight, const std::function<void(Index, double*)>& fill);

  std::vector<Member>& members() { return members_; }
  Vector& z() { return z_; }
  /// c - Hz.
  Vector& pull() { return pull_; }

  /// Moves to `guess` if that lowers the objective.
  void try_guess(const Vector& guess, double lasso);

  /// Returns false if rounding kept some member from what it is `allowed`. It is also allowed this
  /// `share` of the worst violation at the start.
  bool solve(double lasso, double share);

 private:
  enum class Step : std::uint8_t { whole, dropped, shortened, failed };

  Index size() const { return length(z_); }
  void sweep(bool moves_all);
  double survey();
  void multiply(const Vector& direction, Vector& out);
  void multiply_roughly(const Vector& direction, Vector& out);
  void refactor();
  void precondition(const Vector& residual, Vector& out);
  void find_direction(double share);
  bool try_move(double step, const Vector& direction, const Vector& product);
  Step take_step();

  UpdatedCholesky& factor_;
  Executor& executor_;
  Matrix<double> hessian_;
  Matrix<float> rough_;
  std::vector<Member> members_;
  Vector z_;
  Vector pull_;
  double lasso_ = 0;

  /// The members that are unpenalised or not at zero, and their columns of H.
  std::vector<Member*> active_;
  std::vector<const double*> columns_;
  std::vector<const float*> rough_columns_;
  /// The work since the last factor that a new one would have spared, in multiply-adds.
  double regret_ = 0;
  Matrix<double> system_;

  // By coordinate, and zero outside the active members but for the products with H.
  Vector residual_;
  Vector direction_;
  Vector product_;
  Vector search_;
  Vector search_product_;
  Vector curved_;
  Vector preconditioned_;
  Vector packed_;
  std::vector<float> narrow_;
};

}  // namespace honestfit::penalized
