// The plain split search: sort the node by a column, and score every cut. It asks nothing of a
// criterion beyond the contract, and the fast searches must find what it finds.
#pragma once

#include "core/tree/search/search.h"

namespace honestfit::tree {

class SortedSearch final : public Search {
 public:
  SortedSearch(const Ranks& ranks, const Criterion& criterion, int min_leaf)
      : Search(ranks, min_leaf), criterion_(criterion) {}

  void search(Node node, const Candidate* candidates, int count, Split& best) override {
    Key* keys = room_for(keys_, 2 * Index{node.size});
    for (int j = 0; j < count; ++j) {
      const int column = candidates[j].column;
      ranks_.read(column, [&](const auto* ranks) {
        for (int i = 0; i < node.size; ++i) keys[i] = make_key(ranks[node.samples[i].row], i);
      });
      sort_keys(keys, node.size, bit_width(ranks_.values(column) - 1), keys + node.size);
      left_.assign(criterion_.cell_size(), 0.0);
      sweep(criterion_, keys, node.size, left_.data(), candidates[j], best);
    }
  }

 private:
  const Criterion& criterion_;
  std::vector<Key> keys_;
  Vector left_;
};

}  // namespace honestfit::tree
