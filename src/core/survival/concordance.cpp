#include "core/survival/concordance.h"

#include <algorithm>
#include <cmath>

namespace honestfit::survival {
namespace {

/// The weight of some pairs, and of those among them that count as concordant.
struct Pairs {
  double all = 0;
  double concordant = 0;
};

// Weights by rank, in a Fenwick tree.
class RankedWeights {
 public:
  explicit RankedWeights(Index ranks) : tree_(ranks + 1), own_(ranks) {}

  void add(Index rank, double weight) {
    total_ += weight;
    own_[rank] += weight;
    for (Index at = rank + 1; at < length(tree_); at += at & -at) tree_[at] += weight;
  }

  double total() const { return total_; }

  // The weight below a rank, and half of that at it.
  double below(Index rank) const {
    double sum = own_[rank] / 2;
    for (Index at = rank; at > 0; at &= at - 1) sum += tree_[at];
    return sum;
  }

 private:
  Vector tree_;
  Vector own_;
  double total_ = 0;
};

// Equal values share a rank.
Indices rank_values(const double* values, Index count) {
  std::vector<std::pair<double, int>> sorted(count);
  for (int i = 0; i < count; ++i) {
    if (std::isnan(values[i])) throw Error("A predicted risk is missing.");
    sorted[i] = {values[i], i};
  }
  std::sort(sorted.begin(), sorted.end());
  Indices ranks(count);
  for (int k = 0, rank = 0; k < count; ++k) {
    if (sorted[k].first != sorted[rank].first) rank = k;
    ranks[sorted[k].second] = rank;
  }
  return ranks;
}

// For each time, a linked list of rows.
class RowsByTime {
 public:
  RowsByTime(Index times, Index rows) : heads_(times + 1, -1), next_(rows) {}

  void add(int time, int row) {
    next_[row] = heads_[time];
    heads_[time] = row;
  }

  template <class Visit>
  void for_each(Index time, const Visit& visit) const {
    for (int row = heads_[time]; row >= 0; row = next_[row]) visit(row);
  }

 private:
  Indices heads_;
  Indices next_;
};

}  // namespace

// One sweep through the times. An event's pairs are with the survivors then. A survivor's are with
// the events so far when it leaves, less those when it entered.
Concordance concordance(const loss::SurvivalRows& y, const loss::EventTimes& events,
                        const double* links) {
  const Index times = length(events.times);
  RowsByTime entering(times, y.rows);
  RowsByTime leaving(times, y.rows);
  RowsByTime failing(times, y.rows);
  for (int i = 0; i < y.rows; ++i) {
    loss::Span survived = events.spans[i];
    if (y.has_event(i)) failing.add(--survived.last, i);
    if (survived.first == survived.last) continue;
    entering.add(survived.first, i);
    leaving.add(survived.last, i);
  }

  const Indices ranks = rank_values(links, y.rows);
  RankedWeights survivors(y.rows);
  RankedWeights failed(y.rows);
  Index at_risk = 0;
  std::vector<Pairs> by_row(y.rows);
  Pairs total;
  const auto move = [&](int row, int direction) {
    survivors.add(ranks[row], direction * y.weights[row]);
    at_risk += direction;
    by_row[row].all -= direction * failed.total();
    by_row[row].concordant -= direction * (failed.total() - failed.below(ranks[row]));
  };
  for (Index time = 0; time <= times; ++time) {
    leaving.for_each(time, [&](int row) { move(row, -1); });
    entering.for_each(time, [&](int row) { move(row, 1); });
    // With no survivor, their weights hold only rounding.
    if (at_risk == 0) continue;
    failing.for_each(time, [&](int row) {
      const Pairs own{survivors.total(), survivors.below(ranks[row])};
      by_row[row].all += own.all;
      by_row[row].concordant += own.concordant;
      total.all += y.weights[row] * own.all;
      total.concordant += y.weights[row] * own.concordant;
      failed.add(ranks[row], y.weights[row]);
    });
  }

  Concordance result{std::clamp(total.concordant / total.all, 0.0, 1.0), total.all, Vector(y.rows)};
  for (Index i = 0; i < y.rows; ++i) {
    result.influence[i] =
        y.weights[i] * (by_row[i].concordant - result.value * by_row[i].all) / total.all;
  }
  return result;
}

}  // namespace honestfit::survival
