#include "core/penalized/working_set.h"

#include <numeric>

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

// The intercept of a class that the training rows lack.
constexpr double kAbsentClass = -1e3;
// Ten times the typical rounding error of single precision.
constexpr double kRoughError = 3e-7;

}  // namespace

WorkingSet::WorkingSet(const Predictors& predictors, const Problem& problem, Indices rows)
    : problem_(problem),
      rows_(std::move(rows)),
      likelihood_(problem, rows_, true),
      block_(predictors.block(rows_, likelihood_.weights())),
      position_(predictors.cols(), kOutside) {
  if (!problem.intercept) return;
  block_->append_intercept();
  columns_.push_back(kIntercept);
  column_scales_.emplace_back();
  scales_.resize(responses());
}

void WorkingSet::admit(const Indices& columns, const std::vector<Point*>& points) {
  const Index first = positions();
  for (const int column : columns) {
    if (!is_outside(column)) continue;
    const ColumnScale scale = block_->append(column);
    position_[column] = scale.inverse == 0 ? kUnable : static_cast<int>(positions());
    if (scale.inverse == 0) continue;
    columns_.push_back(column);
    column_scales_.push_back(scale);
    scales_.insert(scales_.end(), responses(), scale.variable);
  }
  if (positions() == first) return;
  for (Point* point : points) {
    point->beta.resize(variables());
    cross(point->residual, point->pull, first);
  }
}

Indices WorkingSet::keep(const Indices& positions, const std::vector<Point*>& points) {
  const auto compact = [](auto& values, const Indices& kept) {
    for (Index k = 0; k < length(kept); ++k) values[k] = values[kept[k]];
    values.resize(kept.size());
  };
  Indices variables;
  for (const int position : positions) {
    for (int k = 0; k < responses(); ++k) variables.push_back(position * responses() + k);
  }
  for (const int column : columns_) {
    if (column != kIntercept) position_[column] = kOutside;
  }
  block_->keep(positions);
  compact(columns_, positions);
  compact(column_scales_, positions);
  compact(scales_, variables);
  for (int position = 0; position < length(columns_); ++position) {
    if (columns_[position] != kIntercept) position_[columns_[position]] = position;
  }
  for (Point* point : points) {
    compact(point->beta, variables);
    compact(point->pull, variables);
  }
  return variables;
}

void WorkingSet::multiply(const Vector& beta, Vector& out, Precision precision) const {
  const int count = responses();
  out.assign(rows_.size() * count, 0);
  Indices used(positions());
  Vector values(positions());
  for (int k = 0; k < count; ++k) {
    used.resize(positions());
    Index size = 0;
    for (int position = 0; position < length(used); ++position) {
      used[size] = position;
      values[size] = beta[position * count + k];
      size += values[size] != 0 ? 1 : 0;
    }
    used.resize(size);
    block_->add_product(used, values.data(), precision, &out[k * rows_.size()]);
  }
}

void WorkingSet::cross(const Vector& by_row, Vector& out, Index first, Precision precision) const {
  const int count = responses();
  const Index size = positions() - first;
  const Vector products = block_->cross(first, by_row.data(), count, precision);
  out.resize(variables());
  for (int k = 0; k < count; ++k) {
    for (Index j = 0; j < size; ++j) out[(first + j) * count + k] = products[j + k * size];
  }
}

void WorkingSet::evaluate(Point& point) {
  multiply(point.beta, point.link);
  point.means = point.link;
  point.deviance = likelihood_.evaluate(point.means, point.residual);
  cross(point.residual, point.pull);
  point.pull_error = 0;
}

void WorkingSet::evaluate(Point& point, const Point& near) {
  change_ = point.beta;
  add_scaled(-1, near.beta, change_);
  const double root_rows = std::sqrt(static_cast<double>(rows_.size()));
  const double moved = std::sqrt(dot(change_, change_));
  multiply(change_, point.link, Precision::rough);
  add_scaled(1, near.link, point.link);
  point.means = point.link;
  point.deviance = likelihood_.evaluate(point.means, point.residual);
  change_ = point.residual;
  add_scaled(-1, near.residual, change_);
  cross(change_, point.pull, 0, Precision::rough);
  // Roundings are independent, so they add in squares, and those of the links average out.
  double largest = 0;
  for (const double pull : point.pull) largest = std::max(largest, std::abs(pull));
  const double sizes = moved * likelihood_.spread() / root_rows + std::sqrt(dot(change_, change_));
  point.pull_error = std::hypot(near.pull_error, kRoughError * (sizes + 2 * largest));
  add_scaled(1, near.pull, point.pull);
}

double WorkingSet::objective(const Point& point, const Penalty& penalty) const {
  double total = point.deviance / 2;
  for (Index j = 0; j < variables(); ++j) {
    const double size = std::abs(point.beta[j]);
    total += size * (scales_[j].lasso(penalty) + scales_[j].ridge(penalty) * size / 2);
  }
  return total;
}

double WorkingSet::worst_violation(const Point& point, const Penalty& penalty,
                                   const Tolerance& tolerance) const {
  const Vector& beta = point.beta;
  double worst = 0;
  for (Index j = 0; j < variables(); ++j) {
    const VariableScale& scale = scales_[j];
    const double smooth = point.pull[j] - scale.ridge(penalty) * beta[j];
    if (!std::isfinite(smooth)) return kInfinity;
    worst = std::max(worst, violation(beta[j], smooth, scale.lasso(penalty)) / tolerance.of(scale));
  }
  return worst;
}

Solution WorkingSet::solution(const Vector& beta, double deviance) const {
  const int count = responses();
  const Indices& classes = likelihood_.classes();
  Solution solution;
  solution.deviance = deviance;
  const Index size = variables() - std::count(beta.begin(), beta.end(), 0.0);
  solution.variables.reserve(size);
  solution.values.reserve(size);
  Vector intercepts(count, likelihood_.center());
  for (Index position = 0; position < positions(); ++position) {
    const double* values = &beta[position * count];
    const ColumnScale& scale = column_scales_[position];
    // Adding one number to every class changes nothing, so unpenalised ones are made to sum to 0.
    const bool floats = problem_.family == Family::multinomial && scale.variable.factor == 0;
    const double level = floats ? std::reduce(values, values + count) / count : 0;
    for (int k = 0; k < count; ++k) {
      if (columns_[position] == kIntercept) {
        intercepts[k] += values[k] - level;
      } else if (values[k] != level) {
        solution.variables.push_back(columns_[position] * problem_.responses + classes[k]);
        solution.values.push_back((values[k] - level) * scale.inverse);
        intercepts[k] -= solution.values.back() * scale.center;
      }
    }
  }
  solution.intercepts.assign(problem_.responses, kAbsentClass);
  const double level = count > 1 ? std::reduce(intercepts.begin(), intercepts.end()) / count : 0;
  for (int k = 0; k < count; ++k) solution.intercepts[classes[k]] = intercepts[k] - level;
  return solution;
}

Indices WorkingSet::columns_of(const Solution& solution) const {
  Indices columns = solution.variables;
  for (int& column : columns) column /= problem_.responses;
  return columns;
}

Vector WorkingSet::beta_of(const Solution& solution) const {
  const Indices& classes = likelihood_.classes();
  Vector beta(variables());
  for (int k = 0; k < responses() && problem_.intercept; ++k) {
    beta[k] = solution.intercepts[classes[k]] - likelihood_.center();
  }
  for (Index i = 0; i < length(solution.variables); ++i) {
    const Index position = position_[solution.variables[i] / problem_.responses];
    const int response = solution.variables[i] % problem_.responses;
    const Index k = std::lower_bound(classes.begin(), classes.end(), response) - classes.begin();
    beta[position * responses() + k] = solution.values[i] / column_scales_[position].inverse;
    if (problem_.intercept) beta[k] += solution.values[i] * column_scales_[position].center;
  }
  return beta;
}

}  // namespace honestfit::penalized
