#include "core/tree/importance.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace honestfit::tree {
namespace {

// A row's prediction can change only from the first split at which the donor's value of the term
// leads the other way. So each row walks its own path once, noting these detours, and only the
// detours are followed to a leaf.
class Permuter {
 public:
  Permuter(const Predictors& predictors, const Outcome& outcome, const Indices& term_of_column)
      : predictors_(predictors),
        outcome_(outcome),
        term_of_column_(term_of_column),
        router_(predictors) {}

  /// Leaves `rises` empty if the tree has no row out of bag.
  void measure(const TreeView& tree, const Shuffle& shuffle, Index terms, Executor& executor,
               Vector& rises) {
    rises.assign(shuffle.rows.empty() ? 0 : terms, 0.0);
    parted_for_.assign(terms, -1);
    losses_.resize(predictors_.x.rows);
    double total_weight = 0;
    for (Index i = 0; i < length(shuffle.rows); ++i) {
      walk(tree, shuffle.rows[i], shuffle.donors[i]);
      total_weight += weight(shuffle.rows[i]);
      if (i % kRowsPerBatch == kRowsPerBatch - 1) {
        follow_detours(tree, rises);
        executor.checkpoint();
      }
    }
    follow_detours(tree, rises);
    for (double& rise : rises) rise /= total_weight;
  }

 private:
  static constexpr Index kRowsPerBatch = 512;

  struct Detour {
    int row;
    int donor;
    int term;
  };

  double weight(int row) const { return outcome_.weights == nullptr ? 1 : outcome_.weights[row]; }

  double loss(const TreeView& tree, Link leaf, int row) const {
    const double y = outcome_.y[row];
    if (tree.classes() == 0) return (tree.mean(leaf) - y) * (tree.mean(leaf) - y);
    double squares = 1;
    tree.read_leaf(leaf, [&](int k, double share) {
      squares += share * (share - 2 * static_cast<int>(k == static_cast<int>(y)));
    });
    return squares / 2;
  }

  void walk(const TreeView tree, int row, int donor) {
    // A row has at most one detour for each term, and one more entry is written and not kept.
    const Index room = count_ + length(parted_for_) + 1;
    if (length(detours_) < room) {
      detours_.resize(2 * room);
      links_.resize(2 * room);
    }
    Index count = count_;
    Link link = tree.root();
    while (link >= 0) {
      const int column = tree.column(link, predictors_.x.cols());
      const int term = term_of_column_[column];
      const int levels = predictors_.levels[column];
      const bool right = tree.goes_right(link, predictors_.x[column][row], levels);
      const bool other = tree.goes_right(link, predictors_.x[column][donor], levels);
      const int parts =
          static_cast<int>(right != other) & static_cast<int>(parted_for_[term] != row);
      parted_for_[term] += parts * (row - parted_for_[term]);
      detours_[count] = {row, donor, term};
      links_[count] = tree.child(link, other);
      count += parts;
      link = tree.child(link, right);
    }
    count_ = count;
    losses_[row] = loss(tree, link, row);
  }

  void follow_detours(const TreeView& tree, Vector& rises) {
    const Detour* detours = detours_.data();
    const int* term_of_column = term_of_column_.data();
    router_.descend(tree, links_.data(), static_cast<int>(count_), [=](int i, int column) {
      const Detour detour = detours[i];
      const auto is_shuffled = static_cast<int>(term_of_column[column] == detour.term);
      return detour.row + is_shuffled * (detour.donor - detour.row);
    });
    for (Index i = 0; i < count_; ++i) {
      const int row = detours[i].row;
      rises[detours[i].term] += weight(row) * (loss(tree, links_[i], row) - losses_[row]);
    }
    count_ = 0;
  }

  const Predictors& predictors_;
  const Outcome& outcome_;
  const Indices& term_of_column_;
  Router router_;
  // By term, the last row that had a detour for it.
  Indices parted_for_;
  Vector losses_;
  std::vector<Detour> detours_;
  std::vector<Link> links_;
  Index count_ = 0;
};

}  // namespace

void TreeAverage::add(const Vector& by_term) {
  const double share = 1 / static_cast<double>(++trees_);
  for (Index j = 0; j < length(means_); ++j) {
    const double step = by_term[j] - means_[j];
    means_[j] += step * share;
    squares_[j] += step * (by_term[j] - means_[j]);
  }
}

Vector TreeAverage::errors() const {
  Vector errors = squares_;
  for (double& error : errors)
    error = std::sqrt(error / static_cast<double>(trees_ * (trees_ - 1)));
  return errors;
}

Shuffle shuffle_out_of_bag(const Bagging& bagging, Index tree) {
  Indices rows;
  RandomStream random(bagging.draw(tree, rows).next(), tree);
  int count = 0;
  for (int row = 0; row < length(rows); ++row) {
    const auto is_out = static_cast<int>(rows[row] == 0);
    rows[count] = row;
    count += is_out;
  }
  rows.resize(count);
  Indices donors = rows;
  for (int i = count - 1; i > 0; --i) std::swap(donors[i], donors[random.below(i + 1)]);
  return {std::move(rows), std::move(donors)};
}

TreeAverage permutation_importance(const Forest& forest, const Predictors& predictors,
                                   const Outcome& outcome, const Bagging& bagging,
                                   const Indices& term_of_column, Index terms, Executor& executor) {
  std::vector<Permuter> permuters(executor.threads(),
                                  Permuter(predictors, outcome, term_of_column));
  std::vector<Vector> rises(Index{16} * executor.threads());
  TreeAverage average(terms);
  in_rounds(
      length(forest), length(rises), 300 * static_cast<double>(predictors.x.rows), executor,
      [&](Index tree, Index place, int worker) {
        permuters[worker].measure(forest[tree], shuffle_out_of_bag(bagging, tree), terms, executor,
                                  rises[place]);
      },
      [&](Index, Index place) {
        if (!rises[place].empty()) average.add(rises[place]);
      });
  return average;
}

}  // namespace honestfit::tree
