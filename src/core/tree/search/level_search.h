// The split search for unordered factors, on the levels that a node's own rows have.
//
// For means and for two classes the levels are sorted, and the best of all sets is one of the cuts
// (Breiman and others, 1984). For more classes every set is tried while the levels are few, and
// otherwise the criterion's order is a heuristic.
#pragma once

#include <numeric>

#include "core/linalg/matrix.h"
#include "core/tree/search/search.h"

namespace honestfit::tree {

template <class Own>
class LevelSearch final : public Search {
 public:
  /// `best_set` is given the rest of each split that this search makes the best.
  LevelSearch(const Ranks& ranks, Own& criterion, int min_leaf, bool charges, LevelSet& best_set)
      : Search(ranks, min_leaf), criterion_(criterion), charges_(charges), best_set_(best_set) {}

  void search(Node node, const Candidate* candidates, int count, Split& best) override {
    simd::dispatch<LevelSearch, 32>(*this, node, candidates, count, best);
  }

  template <int Bytes>
  HONESTFIT_INLINE static void run(LevelSearch& self, Node node, const Candidate* candidates,
                                   int count, Split& best) {
    for (int i = 0; i < count; ++i) {
      const int column = candidates[i].column;
      const auto [present, between] =
          self.sum_levels<Bytes>(node, column, self.ranks_.values(column));
      // No set of levels gains more than giving every level a leaf of its own would.
      if (present < 2 || between < kRounding * best.score * self.criterion_.totals().weight)
        continue;
      if (present == 2 || (present <= kEverySet && !self.criterion_.orders_levels_exactly())) {
        self.try_every_set<Bytes>(node, present, candidates[i], best);
      } else {
        self.try_in_order<Bytes>(node, present, candidates[i], best);
      }
    }
  }

 private:
  static constexpr int kEverySet = 8;

  // Their 127 sets are about as many as a numeric column has cuts.
  static constexpr int kFreeLevels = 8;

  static constexpr int kFewLevels = 63;

  struct Levels {
    int count = 0;
    double between = 0;
  };

  // Gives each of the node's levels a slot in `cells_` with its sums. The cell after theirs is for
  // the left side. `bins_` and `slot_of_level_` are all zeros between searches.
  template <int Bytes>
  HONESTFIT_INLINE Levels sum_levels(Node node, int column, int levels) {
    const Index slots = std::min(levels, node.size) + 1;
    room_for(level_of_slot_, slots);
    room_for(cells_, criterion_.cell_size() * slots);
    if (levels > kFewLevels) return sum_many<Bytes>(node, column, levels);
    // In a large node a level's rows are dealt among several bins, because additions to one sum
    // must wait for each other.
    if (!ranks_.are_narrow()) return sum_few<Bytes, 4>(node, ranks_.column<std::uint32_t>(column));
    const auto* codes = ranks_.column<std::uint16_t>(column);
    const int rows_per_field = node.size / criterion_.cell_size();
    if (rows_per_field >= 32) return sum_few<Bytes, 8>(node, codes);
    return rows_per_field >= 3 ? sum_few<Bytes, 4>(node, codes) : sum_few<Bytes, 1>(node, codes);
  }

  template <int Bytes, int Copies, class Code>
  HONESTFIT_INLINE Levels sum_few(Node node, const Code* codes) {
    const Index stride = criterion_.cell_size();
    bins_.reserve(stride * (kFewLevels + 1) * Copies, 1);
    double* bins = bins_.col(0);
    const Own& criterion = criterion_;
    std::uint64_t present = 0;
    HONESTFIT_UNROLL_SOME for (Index i = 0; i < node.size; ++i) {
      const Index level = codes[node.samples[i].row];
      present |= std::uint64_t{1} << level;
      criterion.add(i, bins + stride * (level * Copies + (i & (Copies - 1))));
    }
    Levels levels;
    for (; present != 0; present &= present - 1) {
      const int level = __builtin_ctzll(present);
      level_of_slot_[levels.count] = level;
      empty_bins<Bytes, Copies>(bins + stride * level * Copies, levels);
    }
    return levels;
  }

  template <int Bytes>
  HONESTFIT_INLINE Levels sum_many(Node node, int column, int level_count) {
    const Index stride = criterion_.cell_size();
    bins_.reserve(stride * (std::min(level_count, node.size) + 1), 1);
    double* bins = bins_.col(0);
    int* slot_of_level = room_for(slot_of_level_, level_count + 1);
    int count = 0;
    ranks_.read(column, [&](const auto* codes) {
      for (int i = 0; i < node.size; ++i) {
        const auto level = static_cast<int>(codes[node.samples[i].row]);
        level_of_slot_[count] = level;
        const auto is_new = static_cast<int>(slot_of_level[level] == 0);
        count += is_new;
        slot_of_level[level] += is_new * count;
        criterion_.add(i, bins + stride * slot_of_level[level]);
      }
    });
    Levels levels;
    for (int slot = 0; slot < count; ++slot) {
      slot_of_level[level_of_slot_[slot]] = 0;
      empty_bins<Bytes, 1>(bins + stride * (slot + 1), levels);
    }
    return levels;
  }

  // Moves the sums of one level's bins into the next slot.
  template <int Bytes, int Copies>
  HONESTFIT_INLINE void empty_bins(double* bins, Levels& levels) {
    const Index stride = criterion_.cell_size();
    double* cell = cells_.data() + stride * levels.count++;
    for (Index k = 0; k < stride; k += simd::kLanes<double, Bytes>) {
      const simd::Pack<double, Bytes> zero{};
      simd::Pack<double, Bytes> total{};
      HONESTFIT_UNROLL for (int copy = 0; copy < Copies; ++copy) {
        simd::Pack<double, Bytes> part;
        simd::load(part, bins + stride * copy + k);
        simd::store(bins + stride * copy + k, zero);
        total += part;
      }
      simd::store(cell + k, total);
      simd::store(cell + stride + k, zero);
    }
    levels.between += criterion_.spread(cell);
  }

  struct Choice {
    double score = -1;
    int step = 0;
    double weight = 0;
  };

  // Adds `sign` times a level to the left side, and keeps the result if it is the best yet.
  template <int Bytes>
  HONESTFIT_INLINE void move_level(int slot, double sign, int count, int step, Choice& choice) {
    const Index stride = criterion_.cell_size();
    double* left = cells_.data() + stride * count;
    const double* cell = cells_.data() + stride * slot;
    for (Index k = 0; k < stride; k += simd::kLanes<double, Bytes>) {
      simd::Pack<double, Bytes> total;
      simd::Pack<double, Bytes> part;
      simd::load(total, left + k);
      simd::load(part, cell + k);
      total += sign * part;
      simd::store(left + k, total);
    }
    if (!criterion_.totals().can_part(left, min_leaf_)) return;
    const double score = criterion_.score(left);
    if (score > choice.score) choice = {score, step, left[kWeight]};
  }

  // In Gray code, where each set differs from the last by one level.
  template <int Bytes>
  HONESTFIT_INLINE void try_every_set(Node node, int count, Candidate candidate, Split& best) {
    Choice choice;
    for (int step = 1; step < 1 << (count - 1); ++step) {
      const int slot = __builtin_ctz(step);
      const int set = step ^ (step >> 1);
      move_level<Bytes>(slot, (set >> slot & 1) != 0 ? 1 : -1, count, set, choice);
    }
    offer(node, choice, count, candidate, best,
          [&](int slot) { return (choice.step >> slot & 1) != 0; });
  }

  template <int Bytes>
  HONESTFIT_INLINE void try_in_order(Node node, int count, Candidate candidate, Split& best) {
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
    for (int step = 0; step < count - 1; ++step)
      move_level<Bytes>(order[step], 1, count, step, choice);
    offer(node, choice, count, candidate, best,
          [&](int slot) { return is_before(slot, order[choice.step + 1]) != 0; });
  }

  // In a node of n rows, each level of a factor that is noise removes about 1 / n of the impurity.
  // Unless it is charged for that, a factor with many levels takes the splits from real signals.
  // Compiled once, for the baseline, so that no vector width fuses its products.
  __attribute__((noinline)) double charged(double score, Node node, int count) const {
    const double chance = criterion_.perfect_score(node) / node.size;
    return std::max(score - (count - kFreeLevels) * chance, 0.0);
  }

  template <class IsChosen>
  void offer(Node node, const Choice& choice, int count, Candidate candidate, Split& best,
             const IsChosen& is_chosen) {
    if (choice.score < std::max(best.score, 0.0)) return;
    const bool pays = charges_ && count > kFreeLevels;
    if (!best.offer(pays ? charged(choice.score, node, count) : choice.score, candidate, 0)) return;
    best_set_.score = choice.score;
    Indices& left = best_set_.left;
    const bool is_lighter = 2 * choice.weight <= criterion_.totals().weight;
    left.resize(count);
    int kept = 0;
    for (int slot = 0; slot < count; ++slot) {
      left[kept] = level_of_slot_[slot];
      kept += static_cast<int>(is_chosen(slot) == is_lighter);
    }
    left.resize(kept);
  }

  Own& criterion_;
  bool charges_;
  Indices slot_of_level_;
  Indices level_of_slot_;
  // Aligned, because a sum that straddles two cache lines is slow to add to.
  Matrix<double> bins_;
  Vector cells_;
  Vector places_;
  Indices order_;
  LevelSet& best_set_;
};

}  // namespace honestfit::tree
