// The tree makes a shortlist in single precision, wide enough to cover its rounding. Distances are
// then computed again in double precision, and only those decide.
#include "core/neighbors/knn.h"

#include <cfloat>
#include <optional>

#include "core/linalg/gram.h"
#include "core/neighbors/point_tree.h"

namespace honestfit::neighbors {
namespace {

// Squared distances within this share of each other are tied, as 0.3 - 0.2 and 0.2 - 0.1 should be.
constexpr double kTie = 1e-11;
// With no more queries than this, sorting the points would cost more than scanning them.
constexpr Index kFewQueries = 64;
// The tree's points lie within 1 of its centre. Beyond this a query's squares could overflow.
constexpr double kFarthest = 1e15;

Indices all_rows(Index rows) { return Resample().training_rows(rows); }

struct Queries {
  const Columns& x;
  const Indices& rows;
  /// Whether the queries are training rows, each to be left out of its own model.
  bool leave_out = false;
};

struct Output {
  const Indices& ks;
  double* values;
  Index stride;

  double& at(Index query, Index k, Index output) const {
    return values[query + stride * (k + length(ks) * output)];
  }
};

struct Neighbor {
  double distance;
  int point;
};

// The sum of ((a - b) * scales)^2.
struct SquaredDistance {
  template <int Bytes>
  HONESTFIT_INLINE static double run(Index count, const double* a, const double* b,
                                     const double* scales) {
    using Doubles = simd::Pack<double, Bytes>;
    constexpr Index lanes = simd::kLanes<double, Bytes>;
    Doubles sums = {};
    Index j = 0;
    for (; j + lanes <= count; j += lanes) {
      Doubles left;
      Doubles right;
      Doubles scale;
      simd::load(left, a + j);
      simd::load(right, b + j);
      simd::load(scale, scales + j);
      const Doubles difference = (left - right) * scale;
      sums += difference * difference;
    }
    double total = simd::sum<double, Bytes>(sums);
    for (; j < count; ++j) {
      const double difference = (a[j] - b[j]) * scales[j];
      total += difference * difference;
    }
    return total;
  }
};

class Neighborhoods {
 public:
  Neighborhoods(const Training& training, const Indices& rows, Index query_count,
                Executor& executor)
      : training_(training), scaling_(training, rows, executor), executor_(executor) {
    Columns varying{training.x.rows, {}};
    for (int j = 0; j < training.x.cols(); ++j) {
      if (scaling_.scales()[j] == 0) continue;
      columns_.push_back(j);
      scales_.push_back(scaling_.scales()[j]);
      varying.data.push_back(training.x[j]);
    }
    const Points points = merge_duplicates(varying, rows, executor);
    read_points(varying, points.first_rows);
    tree_.emplace(place_points(length(points.first_rows)), length(points.first_rows),
                  query_count > kFewQueries, executor);
    add_outcomes(rows, points);
  }

  void predict(const Queries& queries, const Output& output) const {
    const Index count = length(queries.rows);
    // Queries in the order of their leaves share most of their search.
    std::vector<std::pair<int, int>> by_leaf(count);
    Vector exact(dimensions());
    std::vector<float> rounded(dimensions());
    for (int i = 0; i < count; ++i) {
      if (i % 1024 == 1023) executor_.checkpoint();
      read_query(queries, i, exact.data(), rounded.data(), 1);
      by_leaf[i] = {tree_->home_leaf(rounded.data()), i};
    }
    std::sort(by_leaf.begin(), by_leaf.end());
    const Index batches = (count + kBatchSize - 1) / kBatchSize;
    const auto scan_cost = static_cast<double>(points_.size()) / 16;
    std::vector<std::optional<Scratch>> scratch(executor_.threads());
    executor_.for_each(batches, static_cast<double>(count) * (scan_cost + 50.0 * output.ks.back()),
                       [&](Index batch, int worker) {
                         if (!scratch[worker]) scratch[worker].emplace(dimensions(), tally_size());
                         const Index first = batch * kBatchSize;
                         const auto size =
                             static_cast<int>(std::min<Index>(kBatchSize, count - first));
                         predict_batch(queries, &by_leaf[first], size, output, *scratch[worker]);
                         executor_.advance(size);
                       });
  }

 private:
  struct Scratch {
    Scratch(Index dimensions, Index tally_size)
        : batch(dimensions),
          queries(dimensions, kBatchSize),
          scales(dimensions, kBatchSize),
          closer(tally_size),
          tied(tally_size) {}

    Batch batch;
    Matrix<double> queries;
    Matrix<double> scales;
    std::vector<Neighbor> neighbors;
    Vector closer;
    Vector tied;
  };

  // A tally of rows holds their count, their weight, and the weighted sum of each output.
  static constexpr Index kCount = 0;
  static constexpr Index kWeight = 1;
  static constexpr Index kSums = 2;

  Index tally_size() const { return kSums + training_.outputs(); }
  Index dimensions() const { return length(columns_); }

  void add_row(int row, double sign, double* tally) const {
    const double weight = sign * training_.weights[row];
    const double y = training_.y[row];
    tally[kCount] += sign;
    tally[kWeight] += weight;
    if (training_.classes > 0) {
      tally[kSums + static_cast<Index>(y)] += weight;
    } else {
      tally[kSums] += weight * y;
    }
  }

  void read_points(const Columns& x, const Indices& rows) {
    points_.resize(rows.size() * x.data.size());
    centres_.resize(dimensions());
    Vector extents(dimensions());
    double* out = points_.data();
    for (Index i = 0; i < length(rows); ++i) {
      if (i % 1024 == 1023) executor_.checkpoint();
      for (Index j = 0; j < dimensions(); ++j) *out++ = x[j][rows[i]];
    }
    double extent = 0;
    for (Index j = 0; j < dimensions(); ++j) centres_[j] = typical_value(x[j], x.rows);
    for (const double* point = points_.data(); point < out; point += dimensions()) {
      for (Index j = 0; j < dimensions(); ++j) {
        extents[j] = std::max(extents[j], std::abs(point[j] - centres_[j]));
      }
    }
    for (Index j = 0; j < dimensions(); ++j) extent = std::max(extent, extents[j] * scales_[j]);
    for (const double scale : scales_) tree_scales_.push_back(scale / extent);
  }

  std::vector<float> place_points(Index count) const {
    std::vector<float> coordinates(points_.size());
    for (Index i = 0, at = 0; i < count; ++i) {
      for (Index j = 0; j < dimensions(); ++j, ++at) {
        coordinates[at] = static_cast<float>((points_[at] - centres_[j]) * tree_scales_[j]);
      }
    }
    return coordinates;
  }

  void add_outcomes(const Indices& rows, const Points& points) {
    tallies_.resize(points.first_rows.size() * tally_size());
    for (Index i = 0; i < length(rows); ++i) {
      add_row(rows[i], 1, &tallies_[points.of_row[i] * tally_size()]);
    }
    point_of_row_ = points.of_row;
  }

  // Returns how far rounding the query, and a point near it, can move the length between them.
  double read_query(const Queries& queries, int i, double* exact, float* rounded,
                    Index stride) const {
    double squares = 0;
    for (Index j = 0; j < dimensions(); ++j) {
      exact[j] = queries.x[columns_[j]][queries.rows[i]];
      const double value = (exact[j] - centres_[j]) * tree_scales_[j];
      rounded[j * stride] = static_cast<float>(std::clamp(value, -kFarthest, kFarthest));
      squares += value * value;
    }
    return squares < kFarthest * kFarthest ? 2 * FLT_EPSILON * std::sqrt(squares) + 1e-18
                                           : INFINITY;
  }

  // A row that is left out changes the scales. Returns the most by which that can change the ratio
  // of two lengths.
  double rescale_without(int row, double* scales) const {
    double least = INFINITY;
    double most = 0;
    for (Index j = 0; j < dimensions(); ++j) {
      scales[j] = scaling_.without_row(columns_[j], row);
      least = std::min(least, scales[j] / scales_[j]);
      most = std::max(most, scales[j] / scales_[j]);
    }
    return least > 0 ? std::max(most / least, 1.0) : INFINITY;
  }

  void predict_batch(const Queries& queries, const std::pair<int, int>* by_leaf, int size,
                     const Output& output, Scratch& scratch) const {
    Batch& batch = scratch.batch;
    batch.size = size;
    for (int q = 0; q < size; ++q) {
      const auto [leaf, i] = by_leaf[q];
      const double slack =
          read_query(queries, i, scratch.queries.col(q), batch.coordinates.data() + q, kBatchSize);
      double stretch = 1 + static_cast<double>(dimensions() + 16) * FLT_EPSILON;
      if (queries.leave_out) stretch *= rescale_without(queries.rows[i], scratch.scales.col(q));
      batch.home_leaves[q] = leaf;
      batch.shortlists[q].reset(Index{output.ks.back()} + (queries.leave_out ? 1 : 0), stretch,
                                slack);
    }
    tree_->search(batch);
    for (int q = 0; q < size; ++q) {
      if (batch.shortlists[q].size() > 10000) executor_.checkpoint();
      const int i = by_leaf[q].second;
      const double* scales = queries.leave_out ? scratch.scales.col(q) : scales_.data();
      rank(batch.shortlists[q], scratch.queries.col(q), scales, scratch.neighbors);
      vote(i, queries.leave_out ? queries.rows[i] : -1, output, scratch);
    }
  }

  void rank(const Shortlist& shortlist, const double* query, const double* scales,
            std::vector<Neighbor>& neighbors) const {
    neighbors.resize(shortlist.size());
    for (Index i = 0; i < shortlist.size(); ++i) {
      const int point = tree_->order()[shortlist.point(i)];
      const double* values = points_.data() + point * dimensions();
      // A call into a wider kernel costs more than a few columns do.
      const double distance =
          dimensions() < 24 ? SquaredDistance::run<16>(dimensions(), values, query, scales)
                            : simd::dispatch<SquaredDistance>(dimensions(), values, query, scales);
      neighbors[i] = {distance, point};
    }
    std::sort(neighbors.begin(), neighbors.end(), [](const Neighbor& a, const Neighbor& b) {
      return a.distance < b.distance || (a.distance == b.distance && a.point < b.point);
    });
  }

  // Walks outwards a group of ties at a time. `left_out` is a training row, or -1.
  void vote(Index query, int left_out, const Output& output, Scratch& scratch) const {
    Vector& closer = scratch.closer;
    Vector& tied = scratch.tied;
    std::fill(closer.begin(), closer.end(), 0.0);
    const int own_point = left_out < 0 ? -1 : point_of_row_[left_out];
    const auto end = scratch.neighbors.end();
    auto next = scratch.neighbors.begin();
    for (Index k = 0; k < length(output.ks);) {
      std::fill(tied.begin(), tied.end(), 0.0);
      for (const double reach = next->distance * (1 + kTie); next != end && next->distance <= reach;
           ++next) {
        const double* tally = &tallies_[next->point * tally_size()];
        if (next->point == own_point && tally[kCount] == 1) continue;
        for (Index c = 0; c < tally_size(); ++c) tied[c] += tally[c];
        if (next->point == own_point) add_row(left_out, -1, tied.data());
      }
      for (; k < length(output.ks); ++k) {
        const double places = output.ks[k] - closer[kCount];
        if (places > tied[kCount] && next != end) break;
        const double share = places < tied[kCount] ? places / tied[kCount] : 1;
        const double weight = closer[kWeight] + share * tied[kWeight];
        for (Index c = 0; c < training_.outputs(); ++c) {
          output.at(query, k, c) = (closer[kSums + c] + share * tied[kSums + c]) / weight;
        }
      }
      for (Index c = 0; c < tally_size(); ++c) closer[c] += tied[c];
    }
  }

  const Training& training_;
  Scaling scaling_;
  Executor& executor_;
  // The columns that vary. Everything below refers to these.
  Indices columns_;
  Vector scales_;
  // The tree's coordinates are (x - centres_) * tree_scales_.
  Vector centres_;
  Vector tree_scales_;
  // The distinct rows, one after another, and a tally for each.
  Vector points_;
  Vector tallies_;
  Indices point_of_row_;
  std::optional<PointTree> tree_;
};

}  // namespace

void predict(const Training& training, const Columns& queries, const Indices& ks, double* out,
             Executor& executor) {
  const Indices rows = all_rows(queries.rows);
  executor.expect(queries.rows);
  Neighborhoods(training, all_rows(training.x.rows), queries.rows, executor)
      .predict({queries, rows}, {ks, out, queries.rows});
}

void predict_held_out(const Training& training, const Resamples& resamples, const Indices& ks,
                      double* out, Executor& executor) {
  const Index n = training.x.rows;
  Indices rows;
  std::vector<Index> starts;
  bool leaves_one_out = true;
  for (const Resample& resample : resamples) {
    starts.push_back(length(rows));
    rows.insert(rows.end(), resample.held_out.begin(), resample.held_out.end());
    leaves_one_out =
        leaves_one_out && resample.trains_on_the_rest() && resample.held_out.size() == 1;
  }
  executor.expect(length(rows));
  // Such resamples share one tree.
  if (leaves_one_out) {
    Neighborhoods(training, all_rows(n), length(rows), executor)
        .predict({training.x, rows, true}, {ks, out, length(rows)});
    return;
  }
  const double cost = static_cast<double>(length(rows)) *
                      (static_cast<double>(n * training.x.cols()) / 16 + 50.0 * ks.back());
  executor.for_each(length(resamples), cost, [&](Index fold, int) {
    const Resample& resample = resamples[fold];
    Neighborhoods(training, resample.training_rows(n), length(resample.held_out), executor)
        .predict({training.x, resample.held_out}, {ks, out + starts[fold], length(rows)});
  });
}

}  // namespace honestfit::neighbors
