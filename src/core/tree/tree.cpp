#include "core/tree/tree.h"

#include <algorithm>

namespace honestfit::tree {

void fail_damaged() { throw Error("This fit is damaged: one of its trees is not valid."); }

TreeView::TreeView(const int* links, Index link_count, const double* thresholds, Index splits,
                   const double* values, Index value_count, int classes)
    : links_(links),
      thresholds_(thresholds),
      values_(values),
      splits_(splits),
      value_count_(value_count),
      classes_(classes) {
  if (link_count != 1 + kFieldsPerSplit * splits || classes < 0) fail_damaged();
}

TreeView::List TreeView::list_at(double place) const {
  if (!(place >= 0 && place < static_cast<double>(value_count_))) fail_damaged();
  const auto start = static_cast<Index>(place);
  const double size = values_[start];
  if (!(size >= 0 && size < static_cast<double>(value_count_ - start))) fail_damaged();
  return {values_ + start + 1, values_ + start + 1 + static_cast<Index>(size)};
}

bool TreeView::lists_level(double place, double level) const {
  const List list = list_at(place);
  return std::binary_search(list.begin, list.end, level);
}

Router::Router(const Predictors& predictors)
    : predictors_(&predictors),
      has_factors_(std::any_of(predictors.levels.begin(), predictors.levels.end(),
                               [](int levels) { return levels > 0; })) {}

void Router::find_leaves(const TreeView& tree, int first_row, int count, Link* leaves) {
  std::fill_n(leaves, count, tree.root());
  descend(tree, leaves, count, [first_row](int i, int) { return first_row + i; });
}

}  // namespace honestfit::tree
