#include "core/tree/class_criterion.h"

#include <utility>

namespace honestfit::tree {

ClassCriterion::ClassCriterion(Index rows, SampleWeights weights, int classes, bool entropy)
    : weights_(weights),
      classes_(classes),
      entropy_(entropy),
      terms_(rows),
      class_of_slot_(classes + 1),
      slot_of_class_(classes),
      draws_by_class_(classes),
      draws_by_slot_(classes),
      by_class_(classes),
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
  int* draws_by_class = draws_by_class_.data();
  int* class_of_slot = class_of_slot_.data();
  int present = 0;
  if (node.size > classes_) {
    for (int i = 0; i < node.size; ++i) {
      draws_by_class[static_cast<int>(node.samples[i].y)] += node.samples[i].draws;
    }
    for (int k = 0; k < classes_; ++k) {
      class_of_slot[present] = k;
      present += static_cast<int>(draws_by_class[k] > 0);
    }
  } else {
    for (int i = 0; i < node.size; ++i) {
      const int k = class_of_slot[present] = static_cast<int>(node.samples[i].y);
      present += static_cast<int>(draws_by_class[k] == 0);
      draws_by_class[k] += node.samples[i].draws;
    }
  }
  Index draws = 0;
  for (int slot = 0; slot < present; ++slot) {
    const int k = class_of_slot[slot];
    slot_of_class_[k] = slot;
    draws += draws_by_slot_[slot] = std::exchange(draws_by_class[k], 0);
    by_class_[k] = weights_.are_draws() ? draws_by_slot_[slot] : 0;
  }
  present_ = present;
  weight_ = static_cast<double>(draws);
  if (!weights_.are_draws()) {
    for (int i = 0; i < node.size; ++i) {
      by_class_[static_cast<int>(node.samples[i].y)] += weights_(node.samples[i]);
    }
    weight_ = 0;
    for (int slot = 0; slot < present; ++slot) weight_ += by_class_[class_of_slot[slot]];
  }
  totals_ = {weight_, static_cast<double>(draws)};
}

double ClassCriterion::impurity(Node /*node*/) const {
  double total = 0;
  for (int slot = 0; slot < present_; ++slot) {
    const double weight = by_class_[class_of_slot_[slot]];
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
    values.push_back(by_class_[class_of_slot_[slot]] / weight_);
  }
  return ~code;
}

void ClassCriterion::prepare(Node node) {
  weight_scale_ = weights_.scale(totals_.weight);
  padded_ = (present_ + 3) / 4 * 4;
  std::fill_n(class_weights_.begin() + padded_ - 4, 4, 0.0);
  Term* terms = terms_.data();
  const int* slot_of_class = slot_of_class_.data();
  for (int i = 0; i < node.size; ++i) {
    const Sample& sample = node.samples[i];
    terms[i] = {static_cast<double>(sample.draws), sample.draws,
                slot_of_class[static_cast<int>(sample.y)]};
  }
  if (weights_.are_draws()) {
    std::copy_n(draws_by_slot_.begin(), present_, class_weights_.begin());
  } else {
    std::fill_n(class_weights_.begin(), present_, 0.0);
    for (int i = 0; i < node.size; ++i) {
      terms[i].weight = weights_.exact(node.samples[i], weight_scale_);
      class_weights_[terms[i].slot] += terms[i].weight;
    }
  }
  totals_.weight = total_squares_ = total_entropy_ = 0;
  for (int slot = 0; slot < present_; ++slot) {
    totals_.weight += class_weights_[slot];
    total_squares_ += class_weights_[slot] * class_weights_[slot];
    if (entropy_) total_entropy_ -= x_log_x(class_weights_[slot]);
  }
  if (entropy_) total_entropy_ += x_log_x(totals_.weight);
}

double ClassCriterion::decrease(double score) const {
  return score / weight_scale_ / (entropy_ ? 1 : totals_.weight);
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
  const auto excess = [&](int level, int k) {
    const double* cell = cells + stride * level;
    return cell[kClasses + k] - class_weights_[k] * cell[kWeight] / totals_.weight;
  };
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
      direction[k] = 0;
      for (int level = 0; level < count; ++level) direction[k] += places[level] * excess(level, k);
      largest = std::max(largest, std::abs(direction[k]));
    }
    for (int level = 0; level < count; ++level) {
      double product = 0;
      for (int k = 0; k < present_; ++k) product += direction[k] * excess(level, k);
      places[level] = largest > 0 ? product / largest / cells[stride * level + kWeight] : 0;
    }
  }
}

}  // namespace honestfit::tree
