// Takes many rows down a tree together. One row's path is a chain of loads that wait for each
// other, ending in a mispredicted branch. The steps of different rows overlap and need no branch.
#pragma once

#include "core/tree/tree.h"

namespace honestfit::tree {

class Router {
 public:
  explicit Router(const Predictors& predictors);

  /// Sets `leaves[row]` for each of `count` ascending rows.
  void find_leaves(const TreeView& tree, const int* rows, int count, Link* leaves);

  /// Moves each of `links[0, count)` down to a leaf. `step(i, column, next)` returns where
  /// traveller `i` goes from a split on `column`, given that a value leads to `next(value)`.
  template <class Step>
  void descend(const TreeView& tree, Link* links, int count, const Step& step) {
    int* travelling = room_for(travelling_, count);
    Index active = 0;
    for (int i = 0; i < count; ++i) {
      travelling[active] = i;
      active += static_cast<Index>(links[i] >= 0);
    }
    finish(tree, links, active, step);
  }

 private:
  // The rows at a node, which lie in one of the two halves of `parted_`.
  struct Crowd {
    Link link;
    int start;
    int size;
    int half;
  };

  Index part_crowds(const TreeView& tree, const int* all_rows, int count, Link* links);

  template <class Step>
  void finish(const TreeView& tree, Link* links, Index active, const Step& step) {
    if (is_plain_) {
      advance<true>(tree, links, active, step);
    } else {
      advance<false>(tree, links, active, step);
    }
  }

  // One level a pass, for the first `active` of `travelling_`. The arguments are copies, so that
  // the compiler can keep them in registers.
  template <bool IsPlain, class Step>
  void advance(const TreeView tree, Link* links, Index active, const Step step) {
    int* travelling = travelling_.data();
    const int* levels = predictors_->levels.data();
    const Index columns = predictors_->x.cols();
    while (active > 0) {
      Index kept = 0;
      for (Index a = 0; a < active; ++a) {
        const int i = travelling[a];
        const Link split = links[i];
        const int column = tree.column(split, columns);
        const Link link = step(i, column, [&](double value) {
          return tree.child(split, IsPlain ? tree.goes_right(split, value)
                                           : tree.goes_right(split, value, levels[column]));
        });
        links[i] = link;
        travelling[kept] = i;
        kept += static_cast<Index>(link >= 0);
      }
      active = kept;
    }
  }

  const Predictors* predictors_;
  // With no factor and no missing value, a split is one comparison.
  bool is_plain_;
  Indices travelling_;
  Indices parted_;
  std::vector<Crowd> crowds_;
};

}  // namespace honestfit::tree
