#include "core/subset/selection.h"

#include "core/linalg/products.h"
#include "core/loss/loss.h"
#include "core/subset/exhaustive.h"
#include "core/subset/steps.h"

namespace honestfit::subset {
namespace {

double search_cost(const Problem& problem) {
  const auto rows = static_cast<double>(problem.x.rows);
  const auto columns = static_cast<double>(problem.x.cols());
  const double steps = columns * (problem.max_size + 1.0);
  if (problem.method == Method::exhaustive) return 1e3 * std::pow(1.2, columns) + steps * columns;
  if (!problem.outcome.family->is_least_squares()) return 20 * rows * steps;
  return (2 * std::min(rows, columns) + 100) * steps;
}

// The links, which lack the offset.
void predict_rows(const Problem& problem, const Indices& rows, const Path& own, const Path& sizes,
                  double* out, Index out_stride) {
  Indices used;
  Indices slot(problem.x.cols(), -1);
  for (const Candidate& model : own) {
    for (const int j : model.columns) {
      if (slot[j] >= 0) continue;
      slot[j] = static_cast<int>(used.size());
      used.push_back(j);
    }
  }
  Matrix<double> slopes(length(used), length(sizes));
  auto model = own.begin();
  for (Index k = 0; k < length(sizes); ++k) {
    while (model + 1 != own.end() && model[1].size() <= sizes[k].size()) ++model;
    for (int i = 0; i < model->size(); ++i) slopes(slot[model->columns[i]], k) = model->slopes[i];
    std::fill_n(out + k * out_stride, rows.size(), model->intercept);
  }
  constexpr Index kBlockRows = 512;
  Matrix<double> block(std::min(kBlockRows, length(rows)), length(used));
  for (Index first = 0; first < length(rows); first += kBlockRows) {
    const Index count = std::min(kBlockRows, length(rows) - first);
    for (Index j = 0; j < length(used); ++j) {
      for (Index i = 0; i < count; ++i) block(i, j) = problem.x[used[j]][rows[first + i]];
    }
    add_product(count, block.columns(0, length(used)).data(), length(used), slopes.col(0),
                slopes.stride(), length(sizes), out + first, out_stride);
  }
}

}  // namespace

std::vector<Path> search_folds(const Problem& problem, const Resamples& folds, Executor& executor) {
  const Factors factors(problem, folds, executor);
  const bool needs_rows = !problem.outcome.family->is_least_squares();
  std::vector<Path> paths(folds.size() + 1);
  executor.expect(length(paths));
  const double cost = search_cost(problem) * static_cast<double>(paths.size());
  executor.for_each(length(paths), cost, [&](Index fold, int) {
    const Factor factor = factors[fold];
    paths[fold] =
        problem.method == Method::exhaustive
            ? find_best_subsets(problem, factor, executor)
            : take_steps(problem, factor, needs_rows ? factors.rows_of(fold) : Indices(), executor);
    executor.advance();
  });
  return paths;
}

void predict_held_out(const Problem& problem, const Resamples& folds,
                      const std::vector<Path>& paths, double* out, Executor& executor) {
  std::vector<Index> starts{0};
  for (const Resample& fold : folds) starts.push_back(starts.back() + length(fold.held_out));
  const Path& sizes = paths.back();
  const double cost = static_cast<double>(starts.back()) * std::pow(length(sizes), 2) / 4;
  executor.for_each(length(folds), cost, [&](Index fold, int) {
    const Indices& rows = folds[fold].held_out;
    predict_rows(problem, rows, paths[fold], sizes, out + starts[fold], starts.back());
    for (Index k = 0; k < length(sizes); ++k) {
      double* link = out + k * starts.back() + starts[fold];
      for (const int row : rows) *link++ += problem.outcome.offset[row];
    }
  });
}

std::vector<Vector> score_held_out(const Problem& problem, const Resamples& folds,
                                   const std::vector<Path>& paths, Executor& executor) {
  const Path& sizes = paths.back();
  std::vector<Vector> deviances(folds.size());
  const auto cost = static_cast<double>(50 * problem.x.rows * length(sizes) * length(folds));
  executor.for_each(length(folds), cost, [&](Index fold, int) {
    loss::HeldOutLoss held_out(problem.outcome, folds[fold]);
    Matrix<double> links(length(held_out.rows()), length(sizes));
    predict_rows(problem, held_out.rows(), paths[fold], sizes, links.col(0), links.stride());
    for (Index k = 0; k < length(sizes); ++k) {
      deviances[fold].push_back(held_out.deviance(links.col(k), links.stride()));
    }
  });
  return deviances;
}

}  // namespace honestfit::subset
