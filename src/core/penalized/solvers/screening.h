// Newton's method along a path, on the columns that come close to entering.
#pragma once

#include "core/penalized/solvers/newton.h"

namespace honestfit::penalized {

/// Columns are in three tiers. The working set is solved exactly. A watch list of the nearest
/// others is screened at every penalty. The rest are screened once for a batch of penalties, which
/// reads the matrix once for all of them; if one should have entered, the path goes back to that
/// penalty.
class ScreenedNewton {
 public:
  /// Starts at these coefficients. The arguments must outlive it.
  ScreenedNewton(WorkingSet& set, const Vector& beta, Workspace& workspace, Executor& executor);

  Newton& newton() { return newton_; }
  const Newton& newton() const { return newton_; }

  /// Admits the outside columns with the highest bounds, if those are above `lasso`. Returns
  /// whether there were any.
  bool admit_highest(double lasso);

  /// Adds a batch of solutions to `path`, whose k-th belongs to the k-th goal, for as long as the
  /// method `suits` the working set. Returns whether the path goes on.
  bool solve_batch(const std::vector<Goal>& goals, const StopRule& stop,
                   const std::function<bool(const Goal&)>& suits, std::vector<Solution>& path);

 private:
  enum class Outcome : std::uint8_t { solved, failed, outgrown };

  template <class Wanted>
  bool admit_if(const Indices& columns, const Wanted& wanted);
  void update_bounds(const Indices& columns);
  void survey();
  void choose_watch_list();
  Outcome solve_watched(const Goal& goal, const std::function<bool(const Goal&)>& suits);
  bool verify(const std::vector<Vector>& residuals, const Goal* goals, std::vector<Solution>& path);

  WorkingSet& set_;
  Newton newton_;
  Indices all_;
  /// By column: the lasso strength below which it may enter, now and one penalty earlier.
  Vector bound_;
  Vector earlier_bound_;
  Indices watch_;
  Index watch_size_;
};

}  // namespace honestfit::penalized
