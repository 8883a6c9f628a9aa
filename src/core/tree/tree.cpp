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

void TreeView::prefetch() const {
  constexpr Index kLine = 64;
  const auto fetch = [](const auto* start, Index count) {
    constexpr Index step = kLine / sizeof(*start);
    for (Index i = 0; i < count; i += step) __builtin_prefetch(start + i, 0, 2);
  };
  fetch(links_, kFieldsPerSplit * splits_);
  fetch(thresholds_, splits_);
  fetch(values_, value_count_);
}

}  // namespace honestfit::tree
