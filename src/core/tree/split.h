// A node's rows, and the best way found to part them.
#pragma once

#include "core/tree/tree.h"

namespace honestfit::tree {

/// A distinct row of a tree's sample. For classes, `y` is the class, counted from 0.
struct Sample {
  int row;
  int draws;
  double y;
};

/// The samples that reach a node.
struct Node {
  const Sample* samples;
  int size;
};

/// A column to try. `order` rises through the node's draw of columns, with a twin just after its
/// own.
struct Candidate {
  int column;
  int order;
};

/// The best split found so far. Ranks up to `cut` go left.
struct Split {
  double score = -1;
  Candidate candidate{-1, -1};
  int cut = 0;

  bool found() const { return candidate.column >= 0; }

  /// The one tie-break: the higher score, then the column drawn first, then the lower cut.
  bool offer(double new_score, Candidate new_candidate, int new_cut) {
    if (new_score < score) return false;
    if (new_score == score && (new_candidate.order > candidate.order ||
                               (new_candidate.order == candidate.order && new_cut >= cut))) {
      return false;
    }
    *this = {new_score, new_candidate, new_cut};
    return true;
  }
};

/// The rest of a split of a factor.
struct LevelSet {
  /// The levels that go left, with 0 for missing values. They are the lighter side's, so a level
  /// that the node lacks follows the greater weight.
  Indices left;
  /// Before any charge for the number of levels.
  double score = 0;
};

}  // namespace honestfit::tree
