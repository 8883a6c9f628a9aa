// What a search over terms is given, and what it returns.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/loss/outcome.h"
#include "core/parallel/executor.h"

namespace honestfit::subset {

/// Columns that enter and leave a model together.
struct Term {
  Indices columns;
  /// The terms that must be in whenever this one is, and those that need this one.
  Indices parents;
  Indices children;
  bool kept = false;
};

using Terms = std::vector<Term>;

/// `variables` lists each term's variables in ascending order, and `assign` each column's term. A
/// term is a parent of those that have all its variables. Keeping a term keeps its parents.
Terms make_terms(const std::vector<Indices>& variables, const Indices& assign, const Indices& keep);

enum class Method { forward, backward, both_from_empty, both_from_full, exhaustive };

struct Problem {
  Columns x;
  loss::Outcome outcome;
  Terms terms;
  bool intercept = true;
  Method method = Method::forward;
  /// What a coefficient costs: 2 for AIC and log(n) for BIC. At 0, every size is wanted.
  double penalty = 0;
  int max_size = 0;
  /// The most arithmetic operations, roughly, that one exhaustive search may take.
  double max_work = 0;
};

/// A model. Its size is the count of its `columns`, which leave out any that are aliased.
struct Candidate {
  Indices terms;
  Indices columns;
  Vector slopes;
  double intercept = 0;
  double deviance = 0;
  bool separated = false;
  /// Exhaustive search only: no other model of this size has a lower deviance.
  bool proven = true;

  int size() const { return static_cast<int>(columns.size()); }
};

/// One model of each size reached, smallest first.
using Path = std::vector<Candidate>;

/// An exhaustive search needed more than `max_work`.
class WorkLimit : public std::exception {};

}  // namespace honestfit::subset
