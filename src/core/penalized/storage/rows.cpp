#include "core/penalized/storage/rows.h"

#include "core/loss/loss.h"

namespace honestfit::penalized {

Indices Rows::training(Index fold) const {
  return (fold == kAllRows ? Resample() : resamples[fold]).training_rows(problem.rows());
}

Index Rows::observations(Index fold) const {
  return problem.observations(fold == kAllRows ? Resample() : resamples[fold]);
}

Links Rows::links(const Indices& rows, const std::vector<Solution>& path) const {
  const int responses = problem.responses;
  Links links(length(rows), length(path) * responses);
  for (Index k = 0; k < links.cols(); ++k) {
    std::fill_n(links.col(k), rows.size(), path[k / responses].intercepts[k % responses]);
  }
  predictors.add_links(rows, path, links);
  return links;
}

HeldOut Rows::held_out(const Resample& resample, const std::vector<Solution>& path) const {
  loss::HeldOutLoss loss(problem, resample);
  const Links all = links(loss.rows(), path);
  HeldOut scores;
  for (Index k = 0; k < length(path); ++k) {
    scores.deviances.push_back(loss.deviance(all.col(k * problem.responses), all.stride()));
  }
  for (const int row : resample.held_out) scores.weight += problem.weights[row];
  return scores;
}

HeldOut Rows::held_out(Index fold, const std::vector<Solution>& path) const {
  if (fold != kAllRows) return held_out(resamples[fold], path);
  const Links all = links(training(fold), path);
  const std::unique_ptr<loss::Loss> loss = problem.loss(training(fold), loss::Use::fit);
  HeldOut scores{{}, loss->total_weight()};
  Vector means;
  Vector residual;
  for (Index k = 0; k < all.cols(); ++k) {
    means.insert(means.end(), all.col(k), all.col(k) + all.rows());
    if ((k + 1) % problem.responses != 0) continue;
    scores.deviances.push_back(loss->evaluate(means, residual) * scores.weight);
    means.clear();
  }
  return scores;
}

}  // namespace honestfit::penalized
