#include "core/loss/lane_curvature.h"

#include <numeric>

#include "core/linalg/products.h"
#include "core/loss/loss.h"

namespace honestfit::loss {
namespace {

class DiagonalLanes final : public VisitedCurvature<DiagonalLanes> {
 public:
  DiagonalLanes(const Loss& loss, const LaneMeans& means)
      : VisitedCurvature(loss, means),
        diagonal_(in_lanes(means, loss.rows(), [&](const Vector& at, double* out) {
          loss.positive_curvature(at, 0, 0, out);
        })) {}

  template <class Entry, class Visit>
  Lanes<float> visit(Entry* change, const Visit& use) const {
    const Lanes<float>* diagonal = diagonal_.data();
    return simd::sweep<float>(length(diagonal_),
                              [=](Index i, auto part, auto* total) HONESTFIT_LAMBDA {
                                const auto curved = part(diagonal[i]) * part(change[i]);
                                total[0] += curved * part(change[i]);
                                use(part(change[i]), curved);
                              })[0];
  }

 private:
  LaneRows diagonal_;
};

class LanesInTurn final : public LaneCurvature {
 public:
  LanesInTurn(const Loss& loss, const LaneMeans& means)
      : LaneCurvature(loss, means), loss_(loss), means_(means) {}

  Lanes<float> form(const LaneRows& change) const override {
    LaneRows copy = change;
    return apply(copy);
  }

  Lanes<float> apply(LaneRows& change) const override {
    const Index cells = length(change);
    std::vector<float> columns(cells * means_.size());
    deinterleave(cells, change.data(), length(means_), columns.data());
    Lanes<float> forms;
    for (Index lane = 0; lane < length(means_); ++lane) {
      float* column = &columns[lane * cells];
      const Vector before(column, column + cells);
      Vector curved = before;
      loss_.apply_curvature(*means_[lane], curved.data(), 1);
      forms[lane] = static_cast<float>(dot(before, curved) / unit());
      standardize(cells, curved.data(), 0, 1 / unit(), column);
    }
    interleave(cells, columns.data(), length(means_), change.data());
    return forms;
  }

 private:
  const Loss& loss_;
  LaneMeans means_;
};

}  // namespace

LaneCurvature::LaneCurvature(const Loss& loss, const LaneMeans& means) {
  Vector diagonal(loss.rows());
  for (int k = 0; k < loss.responses(); ++k) {
    loss.positive_curvature(*means.back(), k, k, diagonal.data());
    unit_ += std::reduce(diagonal.begin(), diagonal.end()) / loss.responses();
  }
}

LaneRows LaneCurvature::in_lanes(const LaneMeans& means, Index count,
                                 const std::function<void(const Vector&, double*)>& fill) const {
  Vector values(count);
  std::vector<float> columns(count * means.size());
  for (Index lane = 0; lane < length(means); ++lane) {
    fill(*means[lane], values.data());
    standardize(count, values.data(), 0, 1 / unit_, columns.data() + lane * count);
  }
  LaneRows lanes(count);
  interleave(count, columns.data(), length(means), lanes.data());
  return lanes;
}

std::unique_ptr<LaneCurvature> make_diagonal_lanes(const Loss& loss, const LaneMeans& means) {
  return std::make_unique<DiagonalLanes>(loss, means);
}

std::unique_ptr<LaneCurvature> make_lanes_in_turn(const Loss& loss, const LaneMeans& means) {
  return std::make_unique<LanesInTurn>(loss, means);
}

}  // namespace honestfit::loss
