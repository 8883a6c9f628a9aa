#include "core/tree/router.h"

#include <algorithm>

#include "core/linalg/simd.h"

namespace honestfit::tree {
namespace {

// From this many rows on, a node is read once for all of them.
constexpr int kCrowd = 16;

template <class GoesRight>
int part(const int* rows, int size, int* parted, const GoesRight goes_right) {
  Index left = 0;
  HONESTFIT_UNROLL_SOME for (Index i = 0; i < size; ++i) {
    const int row = rows[i];
    parted[left] = row;
    parted[size - 1 - i + left] = row;
    left += static_cast<Index>(!goes_right(row));
  }
  return static_cast<int>(left);
}

}  // namespace

Router::Router(const Predictors& predictors)
    : predictors_(&predictors),
      is_plain_(!predictors.has_gaps &&
                std::none_of(predictors.levels.begin(), predictors.levels.end(),
                             [](int levels) { return levels > 0; })) {}

void Router::find_leaves(const TreeView& tree, const int* rows, int count, Link* leaves) {
  if (count >= tree.splits() / 16) tree.prefetch();
  const Index active = part_crowds(tree, rows, count, leaves);
  const double* const* x = predictors_->x.data.data();
  finish(tree, leaves, active,
         [=](int row, int column, const auto& next) { return next(x[column][row]); });
}

// Parts the rows node by node while they are many. Returns how many have yet to reach a leaf.
Index Router::part_crowds(const TreeView& tree, const int* all_rows, int count, Link* links) {
  int* travelling = room_for(travelling_, count);
  int* const halves[2] = {room_for(parted_, 2 * Index{count}), parted_.data() + count};
  std::copy_n(all_rows, count, halves[0]);
  Index active = 0;
  crowds_.assign(1, {tree.root(), 0, count, 0});
  while (!crowds_.empty()) {
    const Crowd crowd = crowds_.back();
    crowds_.pop_back();
    const int* rows = halves[crowd.half] + crowd.start;
    const Link link = crowd.link;
    if (link < 0 || crowd.size < kCrowd) {
      for (int i = 0; i < crowd.size; ++i) {
        travelling[active + i] = rows[i];
        links[rows[i]] = link;
      }
      if (link >= 0) active += crowd.size;
      continue;
    }
    const int column = tree.column(link, predictors_->x.cols());
    const double* x = predictors_->x[column];
    const int levels = predictors_->levels[column];
    const int half = 1 - crowd.half;
    int* parted = halves[half] + crowd.start;
    int left = 0;
    tree.read_rule(link, levels, [&](const auto& goes_right) {
      left = part(rows, crowd.size, parted, [=](int row) { return goes_right(x[row]); });
    });
    crowds_.push_back({tree.child(link, true), crowd.start + left, crowd.size - left, half});
    crowds_.push_back({tree.child(link, false), crowd.start, left, half});
  }
  return active;
}

}  // namespace honestfit::tree
