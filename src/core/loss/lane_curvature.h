// A loss's Hessian in the links, at a different point in each lane and in single precision.
#pragma once

#include <functional>
#include <memory>

#include "core/linalg/lanes.h"

namespace honestfit::loss {

class Loss;

/// For each lane in use, the means from `Loss::evaluate()`.
using LaneMeans = std::vector<const Vector*>;
/// One response's rows after another's.
using LaneRows = std::vector<Lanes<float>>;

class LaneCurvature {
 public:
  LaneCurvature(const Loss& loss, const LaneMeans& means);
  virtual ~LaneCurvature() = default;

  /// The Hessian is held divided by this, which brings it near 1.
  double unit() const { return unit_; }

  /// change' H change.
  virtual Lanes<float> form(const LaneRows& change) const = 0;

  /// Overwrites `change` with H change, and returns change' H change.
  virtual Lanes<float> apply(LaneRows& change) const = 0;

 protected:
  /// The `count` numbers that `fill(means, out)` writes for each lane, over the unit.
  LaneRows in_lanes(const LaneMeans& means, Index count,
                    const std::function<void(const Vector&, double*)>& fill) const;

 private:
  double unit_ = 0;
};

/// Gives both products from one `Derived::visit(change, use)`, which must call `use(entry of
/// change, its entry of H change)` and return change' H change.
template <class Derived>
class VisitedCurvature : public LaneCurvature {
 public:
  Lanes<float> form(const LaneRows& change) const override {
    return static_cast<const Derived&>(*this).visit(change.data(),
                                                    [](auto&, const auto&) HONESTFIT_LAMBDA {});
  }

  Lanes<float> apply(LaneRows& change) const override {
    return static_cast<const Derived&>(*this).visit(
        change.data(), [](auto& out, const auto& curved) HONESTFIT_LAMBDA { out = curved; });
  }

 private:
  friend Derived;
  VisitedCurvature(const Loss& loss, const LaneMeans& means) : LaneCurvature(loss, means) {}
};

/// For a loss whose Hessian is diagonal.
std::unique_ptr<LaneCurvature> make_diagonal_lanes(const Loss& loss, const LaneMeans& means);

/// For any loss: `Loss::apply_curvature()` on each lane in turn. The loss and the means must
/// outlive the result.
std::unique_ptr<LaneCurvature> make_lanes_in_turn(const Loss& loss, const LaneMeans& means);

}  // namespace honestfit::loss
