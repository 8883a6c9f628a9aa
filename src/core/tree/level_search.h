// The split search for unordered factors, on the levels that a node's own rows have.
//
// For means and for two classes the levels are sorted, and the best of all sets is one of the cuts
// (Breiman and others, 1984). For more classes every set is tried while the levels are few, and
// otherwise the criterion's order is a heuristic.
#pragma once

#include <numeric>
#include <utility>

#include "core/tree/ranks.h"
#include "core/tree/split.h"

namespace honestfit::tree {

template <class Criterion>
class LevelSearch {
 public:
  LevelSearch(const Ranks& ranks, Criterion& criterion, int min_leaf)
      : ranks_(ranks), criterion_(criterion), min_leaf_(min_leaf) {}

  void search(Node node, Candidate candidate, int levels, Split& best) {
    const int count = assign_slots(node, candidate.column, levels);
    if (count < 2) return;
    const Index stride = criterion_.cell_size();
    // The cell after the levels' own holds the left side.
    double* cells = room_for(cells_, stride * (count + 1));
    std::fill_n(cells, stride * (count + 1), 0.0);
    criterion_.template fill<16>(slots_.data(), node.size, cells, count);
    if (count == 2 || (count <= kEverySet && !criterion_.orders_levels_exactly())) {
      try_every_set(count, candidate, best);
    } else {
      try_in_order(count, candidate, best);
    }
  }

  /// The levels that go left in the best split that this search offered. They are the lighter
  /// side's, so a level that the node lacks follows the greater weight.
  Indices& left_levels() { return left_levels_; }

 private:
  static constexpr int kEverySet = 8;

  // Gives each of the node's levels a slot, and returns how many there are.
  int assign_slots(Node node, int column, int levels) {
    int* slot_of_level = room_for(slot_of_level_, levels + 1);
    int* level_of_slot = room_for(level_of_slot_, levels + 1);
    int* slots = room_for(slots_, node.size);
    int count = 0;
    if (levels < 64) {
      std::uint64_t present = 0;
      ranks_.read(column, [&](const auto* codes) {
        for (int i = 0; i < node.size; ++i) {
          slots[i] = static_cast<int>(codes[node.samples[i].row]);
          present |= std::uint64_t{1} << slots[i];
        }
      });
      if ((present & (present - 1)) == 0) return 1;
      for (; present != 0; present &= present - 1)
        level_of_slot[count++] = __builtin_ctzll(present);
    } else {
      std::uint8_t* is_met = room_for(is_met_, levels + 1);
      ranks_.read(column, [&](const auto* codes) {
        for (int i = 0; i < node.size; ++i) {
          level_of_slot[count] = slots[i] = static_cast<int>(codes[node.samples[i].row]);
          count += 1 - std::exchange(is_met[slots[i]], 1);
        }
      });
      for (int slot = 0; slot < count; ++slot) is_met[level_of_slot[slot]] = 0;
    }
    for (int slot = 0; slot < count; ++slot) slot_of_level[level_of_slot[slot]] = slot;
    for (int i = 0; i < node.size; ++i) slots[i] = slot_of_level[slots[i]];
    return count;
  }

  struct Choice {
    double score = -1;
    int step = 0;
    double weight = 0;
  };

  // Adds `sign` times a level to the left side, and keeps the result if it is the best yet.
  void move_level(int slot, double sign, int count, int step, Choice& choice) {
    const Index stride = criterion_.cell_size();
    double* left = cells_.data() + stride * count;
    const double* cell = cells_.data() + stride * slot;
    for (Index k = 0; k < stride; ++k) left[k] += sign * cell[k];
    if (!criterion_.totals().can_part(left, min_leaf_)) return;
    const double score = criterion_.score(left);
    if (score > choice.score) choice = {score, step, left[kWeight]};
  }

  // In Gray code, where each set differs from the last by one level.
  void try_every_set(int count, Candidate candidate, Split& best) {
    Choice choice;
    for (int step = 1; step < 1 << (count - 1); ++step) {
      const int slot = __builtin_ctz(step);
      const int set = step ^ (step >> 1);
      move_level(slot, (set >> slot & 1) != 0 ? 1 : -1, count, set, choice);
    }
    offer(choice, count, candidate, best, [&](int slot) { return (choice.step >> slot & 1) != 0; });
  }

  void try_in_order(int count, Candidate candidate, Split& best) {
    double* places = room_for(places_, count);
    int* order = room_for(order_, count);
    criterion_.place_levels(cells_.data(), count, places);
    const auto is_before = [places](int a, int b) {
      return (places[a] < places[b]) | ((places[a] == places[b]) & (a < b));
    };
    if (count <= 16) {
      // Counting has no branch to mispredict.
      for (int slot = 0; slot < count; ++slot) {
        int before = 0;
        for (int other = 0; other < count; ++other) before += is_before(other, slot);
        order[before] = slot;
      }
    } else {
      std::iota(order, order + count, 0);
      std::sort(order, order + count, is_before);
    }
    Choice choice;
    for (int step = 0; step < count - 1; ++step) move_level(order[step], 1, count, step, choice);
    offer(choice, count, candidate, best,
          [&](int slot) { return is_before(slot, order[choice.step + 1]) != 0; });
  }

  template <class IsChosen>
  void offer(const Choice& choice, int count, Candidate candidate, Split& best,
             const IsChosen& is_chosen) {
    if (choice.score < 0 || !best.offer(choice.score, candidate, 0)) return;
    const bool is_lighter = 2 * choice.weight <= criterion_.totals().weight;
    left_levels_.resize(count);
    int kept = 0;
    for (int slot = 0; slot < count; ++slot) {
      left_levels_[kept] = level_of_slot_[slot];
      kept += static_cast<int>(is_chosen(slot) == is_lighter);
    }
    left_levels_.resize(kept);
  }

  const Ranks& ranks_;
  Criterion& criterion_;
  int min_leaf_;
  Indices slots_;
  Indices slot_of_level_;
  Indices level_of_slot_;
  std::vector<std::uint8_t> is_met_;
  Vector cells_;
  Vector places_;
  Indices order_;
  Indices left_levels_;
};

}  // namespace honestfit::tree
