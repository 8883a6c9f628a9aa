#include "core/tree/grower.h"

#include <numeric>
#include <utility>

#include "core/tree/bucket_search.h"
#include "core/tree/class_criterion.h"
#include "core/tree/lane_search.h"
#include "core/tree/level_search.h"
#include "core/tree/mask_search.h"
#include "core/tree/mean_criterion.h"

namespace honestfit::tree {
namespace {

constexpr Index kWorkPerCheckpoint = 1 << 20;

// Which search a column needs.
enum Kind : std::uint8_t { kOrdered, kFewValues, kFactor, kKinds };

// Half way between neighbouring values, unless rounding would send the upper one left.
double midpoint(double below, double above) {
  const double middle = below / 2 + above / 2;
  return middle >= below && middle < above ? middle : below;
}

template <class Criterion>
class GreedyGrower final : public Grower {
 public:
  GreedyGrower(const Predictors& predictors, const Ranks& ranks, const double* y,
               Criterion criterion, const GrowOptions& options, Executor& executor)
      : predictors_(predictors),
        ranks_(ranks),
        y_(y),
        options_(options),
        executor_(executor),
        criterion_(std::move(criterion)),
        lanes_(ranks, criterion_, options.min_leaf),
        buckets_(ranks, criterion_, options.min_leaf, predictors.x.rows),
        masks_(ranks, criterion_, options.min_leaf),
        levels_(ranks, criterion_, options.min_leaf),
        columns_(predictors.x.cols()),
        kinds_(predictors.x.cols(), kOrdered) {
    for (int column = 0; column < length(kinds_); ++column) {
      if (ranks.values(column) <= MaskSearch<Criterion>::kMaxValues) kinds_[column] = kFewValues;
      if (predictors.levels[column] > 0) kinds_[column] = kFactor;
    }
    for (std::vector<Candidate>& candidates : candidates_) candidates.resize(kinds_.size());
    for (std::vector<Sample>& samples : samples_) samples.resize(predictors.x.rows);
  }

  GrownTree grow(const Indices& draws, RandomStream& random) override {
    std::iota(columns_.begin(), columns_.end(), 0);
    int size = 0;
    for (int row = 0; row < length(draws); ++row) {
      samples_[0][size] = {row, draws[row], y_[row]};
      size += static_cast<int>(draws[row] > 0);
    }
    grown_.tree.links.assign(1, 0);
    grown_.tree.thresholds.clear();
    grown_.tree.values.clear();
    grown_.decreases.clear();
    gaps_.clear();
    pending_.assign(1, {0, size, 0, 0});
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
    const double draws = criterion_.totals().draws;
    const bool is_leaf = criterion_.is_pure() || draws < options_.min_split ||
                         draws < 2.0 * options_.min_leaf || at.depth >= options_.max_depth;
    if (options_.describe_nodes) describe(at, node, criterion_.add_leaf(grown_.tree.values));
    if (!is_leaf) {
      criterion_.prepare(node);
      const Split split = find_split(node, random);
      if (split.found()) return add_split(at, node, split);
    }
    return criterion_.add_leaf(grown_.tree.values);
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

  Split find_split(Node node, RandomStream& random) {
    const auto columns = static_cast<int>(columns_.size());
    const int tries = options_.mtry > 0 ? options_.mtry : columns;
    const Kind few_values = criterion_.cell_size() <= kMaxMasked ? kFewValues : kOrdered;
    int counts[kKinds] = {};
    for (int i = 0; i < tries; ++i) {
      if (options_.mtry > 0) std::swap(columns_[i], columns_[i + random.below(columns - i)]);
      const Kind kind = kinds_[columns_[i]];
      const Kind search = kind == kFewValues ? few_values : kind;
      candidates_[search][counts[search]++] = {columns_[i], i};
    }

    Split best;
    // Searches take columns in batches, between which an interrupt is answered.
    const auto run = [&](auto& search, Kind kind, int most) {
      const int batch = node.size > kWorkPerCheckpoint ? 1 : most;
      for (int i = 0; i < counts[kind]; i += batch) {
        const int count = std::min(batch, counts[kind] - i);
        search.search(node, candidates_[kind].data() + i, count, best);
        count_work(Index{node.size} * count);
      }
    };
    if (node.size <= LaneSearch<Criterion>::kMaxSize &&
        predictors_.x.rows < LaneSearch<Criterion>::kMaxRows) {
      run(lanes_, kOrdered, 256);
    } else {
      run(buckets_, kOrdered, BucketSearch<Criterion>::kBatch);
    }
    run(masks_, kFewValues, 16);
    run(levels_, kFactor, 16);
    return best;
  }

  void count_work(Index visits) {
    work_ += visits * criterion_.cell_size();
    if (work_ < kWorkPerCheckpoint) return;
    work_ = 0;
    executor_.checkpoint();
  }

  Link add_split(const Pending& at, Node node, const Split& split) {
    Tree& tree = grown_.tree;
    const int column = split.candidate.column;
    Sample* parted = samples_[(at.depth + 1) % 2].data() + at.start;
    const Parting parting = predictors_.levels[column] > 0
                                ? part_by_levels(node, column, parted)
                                : part_by_rank(node, column, split.cut, parted);
    const auto fields = static_cast<int>(tree.links.size());
    for (const int field : {column, 0, 0}) tree.links.push_back(field);
    tree.thresholds.push_back(parting.threshold);
    grown_.decreases.push_back(criterion_.decrease(split.score));
    pending_.push_back({at.start + parting.left, at.size - parting.left, at.depth + 1, fields + 2});
    pending_.push_back({at.start, parting.left, at.depth + 1, fields + 1});
    return static_cast<Link>(tree.thresholds.size() - 1);
  }

  struct Parting {
    int left;
    double threshold;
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
    const double* x = predictors_.x[column];
    gaps_.push_back({length(grown_.decreases), x + index_of(greatest), x + index_of(least)});
    return {left, 0};
  }

  Parting part_by_levels(Node node, int column, Sample* parted) {
    Indices& levels = levels_.left_levels();
    if (predictors_.levels[column] <= kMaskLevels) {
      std::uint64_t mask = 0;
      for (const int level : levels) mask |= std::uint64_t{1} << level;
      const auto is_left = [mask](std::uint32_t level, int) { return mask >> level & 1U; };
      return {part(node, column, parted, is_left), kMaskBase + static_cast<double>(mask)};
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
    return {left, place};
  }

  const Predictors& predictors_;
  const Ranks& ranks_;
  const double* y_;
  GrowOptions options_;
  Executor& executor_;
  Criterion criterion_;
  LaneSearch<Criterion> lanes_;
  BucketSearch<Criterion> buckets_;
  MaskSearch<Criterion> masks_;
  LevelSearch<Criterion> levels_;
  Indices columns_;
  std::vector<Kind> kinds_;
  std::vector<Candidate> candidates_[kKinds];
  std::vector<Sample> samples_[2];
  std::vector<Pending> pending_;
  std::vector<Gap> gaps_;
  std::vector<std::uint8_t> level_marks_;
  GrownTree grown_;
  Index work_ = 0;
};

}  // namespace

std::unique_ptr<Grower> make_grower(const Predictors& predictors, const Ranks& ranks,
                                    const Outcome& outcome, const GrowOptions& options,
                                    Executor& executor) {
  const Index rows = predictors.x.rows;
  const SampleWeights weights(outcome.weights);
  if (outcome.classes == 0) {
    return std::make_unique<GreedyGrower<MeanCriterion>>(
        predictors, ranks, outcome.y, MeanCriterion(rows, weights), options, executor);
  }
  return std::make_unique<GreedyGrower<ClassCriterion>>(
      predictors, ranks, outcome.y, ClassCriterion(rows, weights, outcome.classes, options.entropy),
      options, executor);
}

}  // namespace honestfit::tree
