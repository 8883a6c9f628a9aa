#include "core/tree/criteria/class_criterion.h"

#include <numeric>
#include <utility>

namespace honestfit::tree {

ClassCriterion::ClassCriterion(Index rows, SampleWeights weights, int classes, bool entropy)
    : weights_(weights),
      classes_(classes),
      entropy_(entropy),
      terms_(rows),
      class_of_slot_(classes),
      draws_by_slot_(classes),
      given_weights_(classes),
      class_weights_(classes + 3) {
  if (!entropy || !weights.are_draws()) return;
  Vector table(rows + 1);
  for (Index i = 0; i <= rows; ++i) table[i] = x_log_x(static_cast<double>(i));
  whole_x_log_x_ = std::move(table);
}

double ClassCriterion::x_log_x(double weight) const {
  if (weight < static_cast<double>(whole_x_log_x_.size())) {
    return whole_x_log_x_[static_cast<Index>(weight)];
  }
  return weight > 0 ? weight * std::log(weight) : 0;
}

void ClassCriterion::summarise(Node node) {
  Term* terms = terms_.data();
  int* class_of_slot = class_of_slot_.data();
  int* draws_by_slot = draws_by_slot_.data();
  // A class's last sample leaves the running total in its slot, so no step waits for a store.
  Index last = -1;
  int previous = -1;
  int draws = 0;
  for (Index i = 0; i < node.size; ++i) {
    const Sample sample = node.samples[i];
    const auto k = static_cast<int>(sample.y);
    last += static_cast<Index>(k != previous);
    previous = k;
    draws += sample.draws;
    class_of_slot[last] = k;
    draws_by_slot[last] = draws;
    terms[i] = {static_cast<double>(sample.draws), sample.draws, static_cast<int>(last)};
  }
  present_ = static_cast<int>(last + 1);
  double squares = 0;
  int before = 0;
  for (int slot = 0; slot < present_; ++slot) {
    const int running_total = draws_by_slot[slot];
    draws_by_slot[slot] = running_total - before;
    before = running_total;
    const double weight = draws_by_slot[slot];
    given_weights_[slot] = weight;
    class_weights_[slot] = weight;
    squares += weight * weight;
  }
  total_squares_ = squares;
  weight_ = draws;
  if (!weights_.are_draws()) {
    std::fill_n(given_weights_.begin(), present_, 0.0);
    for (int i = 0; i < node.size; ++i) given_weights_[terms[i].slot] += weights_(node.samples[i]);
    weight_ = std::accumulate(given_weights_.begin(), given_weights_.begin() + present_, 0.0);
  }
  totals_ = {weight_, static_cast<double>(draws)};
}

double ClassCriterion::impurity(Node /*node*/) const {
  double total = 0;
  for (int slot = 0; slot < present_; ++slot) {
    const double weight = given_weights_[slot];
    const double share = weight / weight_;
    total += weight * (entropy_ ? -std::log(share) : 1 - share);
  }
  return total;
}

Link ClassCriterion::add_leaf(Vector& values) const {
  if (is_pure()) return ~class_of_slot_[0];
  const auto code = static_cast<int>(classes_ + values.size());
  values.push_back(2.0 * present_);
  for (int slot = 0; slot < present_; ++slot) {
    values.push_back(class_of_slot_[slot]);
    values.push_back(given_weights_[slot] / weight_);
  }
  return ~code;
}

void ClassCriterion::prepare(Node node) {
  padded_ = (present_ + 3) / 4 * 4;
  std::fill_n(class_weights_.begin() + present_, 3, 0.0);
  if (!weights_.are_draws()) {
    weight_scale_ = weights_.scale(weight_);
    std::fill_n(class_weights_.begin(), present_, 0.0);
    for (int i = 0; i < node.size; ++i) {
      terms_[i].weight = weights_.exact(node.samples[i], weight_scale_);
      class_weights_[terms_[i].slot] += terms_[i].weight;
    }
    totals_.weight =
        std::accumulate(class_weights_.begin(), class_weights_.begin() + present_, 0.0);
  }
  if (!entropy_) return;
  total_entropy_ = 0;
  for (int slot = 0; slot < present_; ++slot) total_entropy_ -= x_log_x(class_weights_[slot]);
  total_entropy_ += x_log_x(totals_.weight);
}

double ClassCriterion::decrease(double score) const {
  return score / weight_scale_ / (entropy_ ? 1 : totals_.weight);
}

double ClassCriterion::perfect_score(Node /*node*/) const {
  if (entropy_) return total_entropy_;
  double total = 0;
  for (int k = 0; k < present_; ++k) {
    total += class_weights_[k] * (totals_.weight - class_weights_[k]);
  }
  return total;
}

double ClassCriterion::score(const double* cell) const {
  const double left = cell[kWeight];
  const double right = totals_.weight - left;
  if (entropy_) {
    double remaining = x_log_x(left) + x_log_x(right);
    for (int k = 0; k < present_; ++k) {
      remaining -= x_log_x(cell[kClasses + k]) + x_log_x(class_weights_[k] - cell[kClasses + k]);
    }
    return std::max(total_entropy_ - remaining, 0.0);
  }
  simd::Pack<double, 16> squares{};
  for (int k = 0; k < padded_; k += 2) {
    simd::Pack<double, 16> own;
    simd::Pack<double, 16> total;
    simd::load(own, cell + kClasses + k);
    simd::load(total, class_weights_.data() + k);
    const simd::Pack<double, 16> excess = own * totals_.weight - total * left;
    squares += excess * excess;
  }
  return (squares[0] + squares[1]) / (left * right);
}

void ClassCriterion::place_levels(const double* cells, int count, double* places) {
  const Index stride = cell_size();
  // By level and class, the weight beyond what the node's shares would give.
  double* excesses = room_for(excesses_, Index{count} * present_);
  for (Index level = 0; level < count; ++level) {
    const double* cell = cells + stride * level;
    for (int k = 0; k < present_; ++k) {
      excesses[level * present_ + k] =
          cell[kClasses + k] - class_weights_[k] * cell[kWeight] / totals_.weight;
    }
  }
  const auto excess = [&](Index level, int k) { return excesses[level * present_ + k]; };
  // Power iteration, from the level that is least like the whole node.
  int start = 0;
  double farthest = -1;
  for (int level = 0; level < count; ++level) {
    const double distance = score(cells + stride * level);
    if (distance > farthest) start = level;
    farthest = std::max(farthest, distance);
  }
  for (int level = 0; level < count; ++level) places[level] = level == start ? 1 : 0;
  double* direction = room_for(direction_, present_);
  for (int round = orders_levels_exactly() ? 1 : 6; round > 0; --round) {
    double largest = 0;
    for (int k = 0; k < present_; ++k) {
      double total = 0;
      for (int level = 0; level < count; ++level) total += places[level] * excess(level, k);
      direction[k] = total;
      largest = std::max(largest, std::abs(total));
    }
    for (int level = 0; level < count; ++level) {
      double product = 0;
      for (int k = 0; k < present_; ++k) product += direction[k] * excess(level, k);
      places[level] = largest > 0 ? product / largest / cells[stride * level + kWeight] : 0;
    }
  }
}

}  // namespace honestfit::tree
