// Bindings for nearest neighbours. `model` is the list that `train_knn()` makes.
#include <algorithm>
#include <cmath>

#include "bridge.h"
#include "core/neighbors/knn.h"

using honestfit::Columns;
using honestfit::Index;
using honestfit::Indices;
using honestfit::length;
using honestfit::Vector;
namespace bridge = honestfit::bridge;
namespace neighbors = honestfit::neighbors;

namespace {

void check_whole(bool is_whole) {
  if (!is_whole) throw honestfit::Error("The fit is damaged: its training rows are not valid.");
}

bool all_finite(const Columns& x) {
  return std::all_of(x.data.begin(), x.data.end(), [&](const double* column) {
    return std::all_of(column, column + x.rows, [](double value) { return std::isfinite(value); });
  });
}

neighbors::Training as_training(const Rcpp::List& model, const Indices& ks) {
  neighbors::Training training;
  training.y = Rcpp::as<Vector>(model["y"]);
  training.weights = Rcpp::as<Vector>(model["weights"]);
  training.classes = Rcpp::as<int>(model["classes"]);
  training.standardize = Rcpp::as<bool>(model["standardize"]);
  SEXP blocks = model["x"];
  check_whole(TYPEOF(blocks) == VECSXP && !training.y.empty() && training.classes >= 0);
  training.x = bridge::as_columns(blocks, length(training.y));
  check_whole(training.weights.size() == training.y.size() && all_finite(training.x));
  check_whole(!ks.empty() && ks[0] > 0 && std::is_sorted(ks.begin(), ks.end()));
  for (const double y : training.y) {
    check_whole(training.classes == 0 || (y >= 0 && y < training.classes));
  }
  return training;
}

Rcpp::NumericVector new_estimates(Index rows, const Indices& ks, int classes) {
  Rcpp::NumericVector estimates = Rcpp::no_init(rows * length(ks) * std::max(classes, 1));
  Indices shape{static_cast<int>(rows), static_cast<int>(ks.size())};
  if (classes > 0) shape.push_back(classes);
  estimates.attr("dim") = shape;
  return estimates;
}

}  // namespace

// Both return a matrix of rows by `ks`, or an array of rows by `ks` by classes.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector predict_neighbors(const Rcpp::List& model, const Rcpp::List& blocks, int rows,
                                      const std::vector<int>& ks, int threads) {
  const neighbors::Training training = as_training(model, ks);
  const Columns queries = bridge::as_columns(blocks, rows);
  check_whole(queries.cols() == training.x.cols() && all_finite(queries));
  Rcpp::NumericVector estimates = new_estimates(rows, ks, training.classes);
  honestfit::Executor executor = bridge::make_executor(threads);
  neighbors::predict(training, queries, ks, estimates.begin(), executor);
  return estimates;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector hold_out_neighbors(const Rcpp::List& model, const Rcpp::List& folds,
                                       const std::vector<int>& ks, int threads) {
  const neighbors::Training training = as_training(model, ks);
  const honestfit::Resamples resamples = bridge::as_resamples(folds);
  Index rows = 0;
  for (const honestfit::Resample& resample : resamples) {
    check_whole(!resample.trains_on_the_rest() || length(resample.held_out) < training.x.rows);
    rows += length(resample.held_out);
  }
  Rcpp::NumericVector estimates = new_estimates(rows, ks, training.classes);
  honestfit::Executor executor = bridge::make_executor(threads);
  neighbors::predict_held_out(training, resamples, ks, estimates.begin(), executor);
  return estimates;
}
