// Exact k-nearest-neighbour predictions, for many values of k from one search.
//
// A prediction is the weighted mean outcome of the k nearest rows. Rows that tie for the last
// places share them equally, so that no result depends on the order of the rows.
#pragma once

#include "core/neighbors/training.h"

namespace honestfit::neighbors {

/// Both write an array of rows by `ks` by outputs. `ks` ascends; past the count of training rows
/// it takes them all.
void predict(const Training& training, const Columns& queries, const Indices& ks, double* out,
             Executor& executor);

/// The rows are those that each resample holds out in turn, predicted and scaled from its training
/// rows alone. A row that it lists twice is two neighbours.
void predict_held_out(const Training& training, const Resamples& resamples, const Indices& ks,
                      double* out, Executor& executor);

}  // namespace honestfit::neighbors
