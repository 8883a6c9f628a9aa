// How the steps judge a model: by least squares, or by maximum likelihood.
#pragma once

#include <memory>

#include "core/subset/projection.h"

namespace honestfit::subset {

/// Adding a term that is out of the model, or dropping one that is in it.
struct Move {
  int term = 0;
  Projection::Change change;
};

/// A loss is twice the negative log-likelihood, up to a constant.
class Scorer {
 public:
  virtual ~Scorer() = default;

  /// Called after every change to the model, which the other functions then refer to.
  virtual void update() = 0;
  virtual double loss() const = 0;
  virtual bool fits_exactly() const = 0;
  virtual Candidate candidate() const = 0;

  /// The loss after a move, and for each of several a cheaper value that is never above it.
  virtual double loss_after(const Move& move) = 0;
  virtual Vector bounds_after(const std::vector<Move>& moves) = 0;
};

/// Follows `model`, which must be on the factor of these `rows`.
std::unique_ptr<Scorer> make_scorer(const Problem& problem, const Factor& factor,
                                    const Indices& rows, const Projection& model,
                                    Executor& executor);

}  // namespace honestfit::subset
