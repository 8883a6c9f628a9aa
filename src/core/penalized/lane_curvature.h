// The likelihood's Hessian by row, at a different point in each lane.
#pragma once

#include "core/penalized/likelihood.h"
#include "core/penalized/predictors.h"

namespace honestfit::penalized {

/// A change of the links holds one response's rows after another's.
class LaneCurvature {
 public:
  LaneCurvature(const Likelihood& likelihood, const std::vector<const Vector*>& means);

  /// The Hessian is held divided by this, which brings it near 1.
  double unit() const { return unit_; }

  /// change' H change.
  Floats form(const std::vector<Floats>& change) const;

  /// Overwrites `change` with H change, and returns change' H change.
  Floats apply(std::vector<Floats>& change) const;

 private:
  template <class Entry, class Use>
  Floats visit(Entry* change, const Use& use) const;

  Index rows_;
  int responses_;
  double unit_ = 0;
  /// For least squares, which has the same weights in every lane.
  std::vector<float> weights_;
  /// The diagonal. For classes, the weight times the probability.
  std::vector<Floats> diagonal_;
};

}  // namespace honestfit::penalized
