#include "core/tree/grower.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/tree/search/split_finder.h"

namespace honestfit::tree {
namespace {

// Half way between neighbouring values, unless rounding would send the upper one left.
// A cut beside the missing values parts them from all the rest.
double midpoint(double below, double above) {
  if (std::isnan(below)) return -std::numeric_limits<double>::infinity();
  if (std::isnan(above)) return std::numeric_limits<double>::infinity();
  const double middle = below / 2 + above / 2;
  return middle >= below && middle < above ? middle : below;
}

// The rows one class after another, which parting keeps. Without classes, in their own order.
Indices arrange_rows(const Outcome& outcome, Index rows) {
  Indices starts(outcome.classes + 2);
  const auto group = [&](int row) {
    return outcome.classes > 0 ? static_cast<int>(outcome.y[row]) : 0;
  };
  for (int row = 0; row < rows; ++row) ++starts[group(row) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Indices order(rows);
  for (int row = 0; row < rows; ++row) order[starts[group(row)]++] = row;
  return order;
}

// One more event, just as expected, keeps a leaf with none finite and draws small leaves to zero
// (LeBlanc and Crowley, 1992).
double log_relative_rate(Node node, const Outcome& outcome) {
  const SampleWeights weights(outcome.weights);
  double expected = 1;
  double excess = 0;
  for (int i = 0; i < node.size; ++i) {
    const Sample& sample = node.samples[i];
    expected += weights(sample) * outcome.expected[sample.row];
    excess += weights(sample) * sample.y;
  }
  return std::log(std::max(expected + excess, 1.0) / expected);
}

class GreedyGrower final : public Grower {
 public:
  GreedyGrower(const Predictors& predictors, const Ranks& ranks, const Outcome& outcome,
               const GrowOptions& options, Executor& executor)
      : predictors_(predictors),
        ranks_(ranks),
        outcome_(outcome),
        rows_(arrange_rows(outcome, predictors.x.rows)),
        options_(options),
        finder_(predictors, ranks, outcome, options, executor),
        criterion_(finder_.criterion()) {
    for (std::vector<Sample>& samples : samples_) samples.resize(predictors.x.rows);
  }

  GrownTree grow(const Indices& draws, RandomStream& random) override {
    finder_.restart();
    int size = 0;
    for (const int row : rows_) {
      samples_[0][size] = {row, draws[row], outcome_.y[row]};
      size += static_cast<int>(draws[row] > 0);
    }
    grown_.tree.links.assign(1, 0);
    grown_.tree.thresholds.clear();
    grown_.tree.values.clear();
    grown_.tree.votes.clear();
    grown_.decreases.clear();
    gaps_.clear();
    pending_.assign(1, {0, size, 0, 0, 0});
    while (!pending_.empty()) {
      const Pending next = pending_.back();
      pending_.pop_back();
      const Link link = grow_node(next, random);
      grown_.tree.links[next.link_at] = link;
    }
    // These reads miss the cache. Together at the end, they overlap.
    for (const Gap& gap : gaps_) {
      grown_.tree.thresholds[gap.split] = midpoint(*gap.below, *gap.above);
    }
    return grown_;
  }

 private:
  // A node's samples lie in the buffer of its depth's parity.
  struct Pending {
    int start;
    int size;
    int depth;
    int link_at;
    // For a left child, half the weight of a parent that had no missing values to learn from.
    double half_of_parent;
  };

  // The values on either side of a split's cut.
  struct Gap {
    Index split;
    const double* below;
    const double* above;
  };

  Link grow_node(const Pending& at, RandomStream& random) {
    const Node node{samples_[at.depth % 2].data() + at.start, at.size};
    criterion_.summarise(node);
    const auto [weight, draws] = criterion_.totals();
    if (weight < at.half_of_parent) grown_.tree.links[at.link_at - 1] |= kMissingRight;
    const bool is_leaf = criterion_.is_pure() || draws < options_.min_split ||
                         draws < 2.0 * options_.min_leaf || at.depth >= options_.max_depth;
    if (options_.describe_nodes) describe(at, node, add_leaf(node));
    if (!is_leaf) {
      criterion_.prepare(node);
      const Split split = finder_.find(node, random);
      if (split.found()) return add_split(at, node, split, weight);
    }
    const Link leaf = add_leaf(node);
    return options_.weigh_votes ? add_vote(weight / draws, leaf) : leaf;
  }

  Link add_leaf(Node node) {
    const Link leaf = criterion_.add_leaf(grown_.tree.values);
    if (outcome_.expected != nullptr) grown_.tree.values[~leaf] = log_relative_rate(node, outcome_);
    return leaf;
  }

  Link add_vote(double weight, Link leaf) {
    Vector& votes = grown_.tree.votes;
    const auto place = static_cast<int>(votes.size());
    votes.push_back(weight);
    votes.push_back(leaf);
    return ~place;
  }

  void describe(const Pending& at, Node node, Link leaf) {
    if (at.depth == 0) grown_.impurity = criterion_.impurity(node);
    const Index nodes = 1 + 2 * length(grown_.decreases);
    grown_.as_leaf.resize(nodes);
    grown_.draws.resize(nodes);
    // `links` has the same order, with a column before each pair of children.
    const int place = at.link_at - (at.link_at + 1) / kFieldsPerSplit;
    grown_.as_leaf[place] = leaf;
    grown_.draws[place] = static_cast<int>(criterion_.totals().draws);
  }

  Link add_split(const Pending& at, Node node, const Split& split, double weight) {
    Tree& tree = grown_.tree;
    const int column = ranks_.original(split.candidate.column);
    Sample* parted = samples_[(at.depth + 1) % 2].data() + at.start;
    const bool is_factor = predictors_.levels[column] > 0;
    const Parting parting = is_factor
                                ? part_by_levels(node, column, parted)
                                : part_by_rank(node, split.candidate.column, split.cut, parted);
    const auto fields = static_cast<int>(tree.links.size());
    const int flag = parting.missing == Side::kRight ? kMissingRight : 0;
    for (const int field : {column | flag, 0, 0}) tree.links.push_back(field);
    tree.thresholds.push_back(parting.threshold);
    grown_.decreases.push_back(
        criterion_.decrease(is_factor ? finder_.level_set().score : split.score));
    pending_.push_back(
        {at.start + parting.left, at.size - parting.left, at.depth + 1, fields + 2, 0});
    const double half = parting.missing == Side::kHeavier ? weight / 2 : 0;
    pending_.push_back({at.start, parting.left, at.depth + 1, fields + 1, half});
    return static_cast<Link>(tree.thresholds.size() - 1);
  }

  enum class Side { kLeft, kRight, kHeavier };

  struct Parting {
    int left;
    double threshold;
    Side missing;
  };

  // Fills `parted` from both ends. Each sample is written to both, which saves a branch.
  template <class GoesLeft>
  int part(Node node, int column, Sample* parted, const GoesLeft& goes_left) const {
    Index left = 0;
    ranks_.read(column, [&](const auto* ranks) {
      for (Index i = 0; i < node.size; ++i) {
        const int row = node.samples[i].row;
        simd::Pack<int, sizeof(Sample)> sample;
        simd::load(sample, node.samples + i);
        simd::store(parted + left, sample);
        simd::store(parted + (node.size - 1 - i + left), sample);
        left += static_cast<Index>(goes_left(ranks[row], row));
      }
    });
    return static_cast<int>(left);
  }

  Parting part_by_rank(Node node, int column, int cut, Sample* parted) {
    // Ranks are counted from just past the cut and wrap around, so the least is the nearest on the
    // right and the greatest is the nearest on the left.
    Key least = ~Key{0};
    Key greatest = 0;
    const std::uint32_t past = cut + 1;
    const int left = part(node, column, parted, [&](std::uint32_t rank, int row) {
      const Key key = make_key(rank - past, row);
      least = std::min(least, key);
      greatest = std::max(greatest, key);
      return rank < past;
    });
    const int original = ranks_.original(column);
    const double* x = predictors_.x[original];
    gaps_.push_back({length(grown_.decreases), x + index_of(greatest), x + index_of(least)});
    if (column != original) return {left, 0, Side::kRight};
    const bool has_learnt = ranks_.twin(column) != kNoTwin && ranks_.has_missing(node, column);
    return {left, 0, has_learnt ? Side::kLeft : Side::kHeavier};
  }

  Parting part_by_levels(Node node, int column, Sample* parted) {
    Indices& levels = finder_.level_set().left;
    const bool has_zero = std::find(levels.begin(), levels.end(), 0) != levels.end();
    const Side missing = has_zero ? Side::kLeft : Side::kRight;
    if (predictors_.levels[column] <= kMaskLevels) {
      std::uint64_t mask = 0;
      for (const int level : levels) mask |= std::uint64_t{1} << level;
      const auto is_left = [mask](std::uint32_t level, int) { return mask >> level & 1U; };
      return {part(node, column, parted, is_left), kMaskBase + static_cast<double>(mask), missing};
    }
    std::uint8_t* marks = room_for(level_marks_, predictors_.levels[column] + 1);
    for (const int level : levels) marks[level] = 1;
    const int left =
        part(node, column, parted, [marks](std::uint32_t level, int) { return marks[level]; });
    for (const int level : levels) marks[level] = 0;
    std::sort(levels.begin(), levels.end());
    Vector& values = grown_.tree.values;
    const auto place = static_cast<double>(values.size());
    values.push_back(static_cast<double>(levels.size()));
    values.insert(values.end(), levels.begin(), levels.end());
    return {left, place, missing};
  }

  const Predictors& predictors_;
  const Ranks& ranks_;
  Outcome outcome_;
  Indices rows_;
  GrowOptions options_;
  SplitFinder finder_;
  Criterion& criterion_;
  std::vector<Sample> samples_[2];
  std::vector<Pending> pending_;
  std::vector<Gap> gaps_;
  std::vector<std::uint8_t> level_marks_;
  GrownTree grown_;
};

}  // namespace

std::unique_ptr<Grower> make_grower(const Predictors& predictors, const Ranks& ranks,
                                    const Outcome& outcome, const GrowOptions& options,
                                    Executor& executor) {
  return std::make_unique<GreedyGrower>(predictors, ranks, outcome, options, executor);
}

}  // namespace honestfit::tree
