#include "core/tree/importance.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/linalg/simd.h"
#include "core/tree/keys.h"
#include "core/tree/router.h"

namespace honestfit::tree {
namespace {

// What one tree's shuffles did.
struct Rises {
  struct Rise {
    int row;
    int term;
    double loss;
  };

  Indices rows;
  std::vector<Rise> all;
};

// A row's prediction can change only from the first split at which the donor's value of the term
// leads the other way. So each row walks its own path once, noting these detours, and only the
// detours are followed to a leaf.
class Permuter {
 public:
  Permuter(const Predictors& predictors, const Outcome& outcome, const Indices& term_of_column,
           Index terms)
      : predictors_(predictors),
        outcome_(outcome),
        term_of_column_(term_of_column),
        terms_(terms),
        router_(predictors) {}

  /// `rises.rows` is the tree's circle.
  void measure(const TreeView& tree, Executor& executor, Rises& rises) {
    const Indices& circle = rises.rows;
    rises.all.clear();
    if (circle.empty()) return;
    list_columns(tree);
    tabulate(circle, executor);
    tree.prefetch();
    const Index batch = std::clamp<Index>(kCellsPerBatch / (width_ + 1), 16, 4096);
    for (Index start = 0; start < length(circle); start += batch) {
      if (start > 0) executor.checkpoint();
      const auto count = static_cast<int>(std::min(batch, length(circle) - start));
      measure_batch(tree, table_.data() + start * width_, circle.data() + start, count, rises);
    }
  }

 private:
  static constexpr Index kCellsPerBatch = 16384;

  // Where a column is in the table, and where the first column of its term is.
  struct Slot {
    int own;
    int term;
  };

  // A row of the batch, and the slot of the term that it borrows.
  struct Detour {
    int traveller;
    int term;
  };

  HONESTFIT_INLINE double loss(const TreeView& tree, Link end, int row) const {
    const Link leaf = tree.vote(end).leaf;
    const double y = outcome_.y[row];
    if (outcome_.expected != nullptr) {
      const double expected = outcome_.expected[row];
      return 2 * (expected * std::exp(tree.mean(leaf)) - (y + expected) * tree.mean(leaf));
    }
    if (tree.classes() == 0) return (tree.mean(leaf) - y) * (tree.mean(leaf) - y);
    if (tree.is_one_class(leaf)) return static_cast<double>(~leaf != static_cast<int>(y));
    double squares = 1;
    tree.read_leaf(leaf, [&](int k, double share) {
      squares += share * (share - 2 * static_cast<int>(k == static_cast<int>(y)));
    });
    return squares / 2;
  }

  // Gives a slot to each column that the tree reads.
  void list_columns(const TreeView& tree) {
    const Index columns = predictors_.x.cols();
    slots_.assign(columns, {-1, -1});
    slot_of_term_.assign(terms_, -1);
    column_of_slot_.clear();
    for (int split = 0; split < tree.splits() && length(column_of_slot_) < columns; ++split) {
      const int column = tree.column(split, columns);
      if (slots_[column].own >= 0) continue;
      const auto slot = static_cast<int>(column_of_slot_.size());
      int& first = slot_of_term_[term_of_column_[column]];
      if (first < 0) first = slot;
      slots_[column] = {slot, first};
      column_of_slot_.push_back(column);
    }
    width_ = length(column_of_slot_);
  }

  // Copies the rows in their shuffled order, a row at a time, so that each lies beside its donor.
  // The predictors themselves are read in their own order, unless they fit in the cache.
  void tabulate(const Indices& circle, Executor& executor) {
    double* table = room_for(table_, (length(circle) + 1) * width_);
    const Index count = length(circle);
    Key* places = room_for(places_, 2 * count);
    for (int place = 0; place < count; ++place) places[place] = make_key(circle[place], place);
    if (predictors_.x.rows * width_ > kCellsPerBatch)
      sort_keys(places, count, bit_width(predictors_.x.rows), places + count);
    // A few columns at a time are as many streams as the processor can fetch ahead.
    constexpr Index kStreams = 8;
    for (Index first = 0; first < width_; first += kStreams) {
      if (first > 0) executor.checkpoint();
      const Index streams = std::min(kStreams, width_ - first);
      const double* x[kStreams];
      for (Index k = 0; k < streams; ++k) x[k] = predictors_.x[column_of_slot_[first + k]];
      for (Index i = 0; i < count; ++i) {
        const int row = value_of(places[i]);
        double* copy = table + index_of(places[i]) * width_ + first;
        for (Index k = 0; k < streams; ++k) copy[k] = x[k][row];
      }
    }
    std::copy_n(table, width_, table + length(circle) * width_);
  }

  void measure_batch(const TreeView& tree, const double* table, const int* rows, int count,
                     Rises& rises) {
    const Index width = width_;
    const Slot* slots = slots_.data();
    // A row has at most one detour for each slot, and one more entry is written and not kept.
    Detour* detours = room_for(detours_, count * width + 1);
    Link* ends = room_for(ends_, count * width + 1);
    has_parted_.assign(count * width, 0);
    std::uint16_t* has_parted = has_parted_.data();
    leaves_.assign(count, tree.root());
    Index found = 0;
    router_.descend(tree, leaves_.data(), count, [=, &found](int i, int column, const auto& next) {
      const Slot slot = slots[column];
      const double* row = table + i * width;
      const Link own = next(row[slot.own]);
      const Link other = next(row[width + slot.own]);
      const auto differs = static_cast<std::uint16_t>(own != other);
      std::uint16_t& parted = has_parted[i * width + slot.term];
      detours[found] = {i, slot.term};
      ends[found] = other;
      found += differs & ~parted;
      parted |= differs;
      return own;
    });
    router_.descend(tree, ends, static_cast<int>(found), [=](int i, int column, const auto& next) {
      const Slot slot = slots[column];
      const Index row = detours[i].traveller + static_cast<int>(slot.term == detours[i].term);
      return next(table[row * width + slot.own]);
    });

    double* losses = room_for(losses_, count);
    for (int i = 0; i < count; ++i) losses[i] = loss(tree, leaves_[i], rows[i]);
    rises.all.resize(rises.all.size() + found);
    Rises::Rise* own = rises.all.data() + rises.all.size() - found;
    for (Index d = 0; d < found; ++d) {
      const int row = rows[detours[d].traveller];
      const double rise = loss(tree, ends[d], row) - losses[detours[d].traveller];
      own[d] = {row, term_of_column_[column_of_slot_[detours[d].term]], rise};
    }
  }

  const Predictors& predictors_;
  const Outcome& outcome_;
  const Indices& term_of_column_;
  Index terms_;
  Router router_;
  std::vector<Slot> slots_;
  Indices slot_of_term_;
  Indices column_of_slot_;
  Index width_ = 0;
  std::vector<Key> places_;
  Vector table_;
  std::vector<std::uint16_t> has_parted_;
  std::vector<Detour> detours_;
  std::vector<Link> leaves_;
  std::vector<Link> ends_;
  Vector losses_;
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

Indices shuffle_out_of_bag(const Bagging& bagging, Index tree) {
  Indices rows;
  RandomStream random(bagging.leave_out(tree, rows).next(), tree);
  const auto count = static_cast<int>(rows.size());
  for (int i = count - 1; i > 0; --i) std::swap(rows[i], rows[random.below(i + 1)]);
  return rows;
}

Permuted permutation_importance(const Forest& forest, const Predictors& predictors,
                                const Outcome& outcome, const Bagging& bagging,
                                const Indices& term_of_column, Index terms, Executor& executor) {
  const Index rows = predictors.x.rows;
  std::vector<Permuter> permuters(executor.threads(),
                                  Permuter(predictors, outcome, term_of_column, terms));
  std::vector<Rises> waiting(round_size(8 * rows, executor));
  Permuted total{TreeAverage(terms), Vector(terms * rows), Vector(rows)};
  const auto weight = [&](int row) {
    return outcome.weights == nullptr ? 1 : outcome.weights[row];
  };
  Vector by_term;
  in_rounds(
      length(forest), length(waiting), 300 * static_cast<double>(rows), executor,
      [&](Index tree, Index place, int worker) {
        waiting[place].rows = shuffle_out_of_bag(bagging, tree);
        permuters[worker].measure(forest[tree], executor, waiting[place]);
      },
      [&](Index, Index place) {
        const Rises& rises = waiting[place];
        if (rises.rows.empty()) return;
        double left_out = 0;
        for (const int row : rises.rows) left_out += weight(row);
        const double share = 1 / left_out;
        for (const int row : rises.rows) total.shares[row] += share;
        by_term.assign(terms, 0.0);
        for (const Rises::Rise& rise : rises.all) {
          by_term[rise.term] += share * weight(rise.row) * rise.loss;
          total.rises[rise.term + rise.row * terms] += share * rise.loss;
        }
        total.by_tree.add(by_term);
      });
  return total;
}

}  // namespace honestfit::tree
