#include "core/penalized/penalty/training_columns.h"

namespace honestfit::penalized {

TrainingColumns::TrainingColumns(const TrainingSet& training)
    : problem_(training.problem), moments_(training.engine.held_moments(training.fold)) {
  if (moments_) return;
  const Rows& rows = training.engine.rows();
  rows_ = rows.training(training.fold);
  for (const int row : rows_) weights_.push_back(problem_.weights[row]);
  const double total = std::reduce(weights_.begin(), weights_.end());
  for (double& weight : weights_) weight /= total;
  block_ = rows.predictors.block({rows_, weights_, problem_.penalty_factor});
}

StandardizedColumns TrainingColumns::standardize(const Indices& columns) {
  StandardizedColumns found;
  if (block_) block_->keep({});
  for (const int j : columns) {
    const ColumnScale scale =
        block_ ? block_->append(j)
               : scale_column(problem_, problem_.penalty_factor[j], moments_->mean(j),
                              moments_->cross(j, j) / moments_->weight);
    if (scale.inverse == 0) continue;
    found.columns.push_back(j);
    found.scales.push_back(scale.variable);
  }
  const Index count = length(found.columns);
  if (count <= 1) {
    found.products.assign(count, 1);
  } else if (block_) {
    const Indices all = sequence(0, count);
    found.products = block_->weighted_cross(weights_.data(), all, all, Precision::exact);
  } else {
    for (Index b = 0; b < count; ++b) {
      for (Index a = 0; a < count; ++a) {
        const int i = found.columns[a];
        const int j = found.columns[b];
        const double means = problem_.centers() ? 0 : moments_->mean(i) * moments_->mean(j);
        found.products.push_back((moments_->cross(i, j) / moments_->weight + means) *
                                 found.scales[a].slope * found.scales[b].slope);
      }
    }
  }
  return found;
}

}  // namespace honestfit::penalized
