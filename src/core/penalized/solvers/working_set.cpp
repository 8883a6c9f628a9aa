#include "core/penalized/solvers/working_set.h"

#include <numeric>

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

// The intercept of a class that the training rows lack.
constexpr double kAbsentClass = -1e3;
// Ten times the typical rounding error of single precision.
constexpr double kRoughError = 3e-7;
constexpr double kNear = 0.85;
constexpr int kIntercept = Variables::kIntercept;

}  // namespace

WorkingSet::WorkingSet(const Predictors& predictors, const Problem& problem, const Penalty& penalty,
                       Indices rows)
    : predictors_(predictors),
      problem_(problem),
      penalty_(penalty),
      rows_(std::move(rows)),
      loss_(
          problem.loss(rows_, problem.intercept ? loss::Use::fit_with_intercept : loss::Use::fit)),
      block_(predictors.block({rows_, loss_->weights(), penalty.factors()})),
      position_(predictors.cols(), kOutside) {
  variables_.responses = responses();
  for (Index j = 0; j < length(position_); ++j) {
    if (std::isinf(penalty.factors()[j])) position_[j] = kUnable;
  }
  if (!problem.intercept) return;
  block_->append_intercept();
  variables_.columns.push_back(kIntercept);
  column_scales_.emplace_back();
  variables_.scales.resize(responses());
}

Indices WorkingSet::outside_among(const Indices& columns) const {
  Indices outside(columns.size());
  Index count = 0;
  for (const int column : columns) {
    outside[count] = column;
    count += is_outside(column) ? 1 : 0;
  }
  outside.resize(count);
  return outside;
}

Indices WorkingSet::outside() const { return outside_among(sequence(0, length(position_))); }

void WorkingSet::admit(const Indices& columns, const std::vector<Point*>& points) {
  const Index first = positions();
  for (const int column : penalty_.with_companions(columns)) {
    if (!is_outside(column)) continue;
    const ColumnScale scale = block_->append(column);
    position_[column] = scale.inverse == 0 ? kUnable : static_cast<int>(positions());
    if (scale.inverse == 0) continue;
    variables_.columns.push_back(column);
    column_scales_.push_back(scale);
    variables_.scales.insert(variables_.scales.end(), responses(), scale.variable);
  }
  if (positions() == first) return;
  for (Point* point : points) point->beta.resize(size());
  find_pulls(points, first);
}

Matrix<double> WorkingSet::entry_bounds(const Indices& columns,
                                        const std::vector<const Vector*>& residuals) {
  if (!screen_) screen_ = predictors_.screen({rows_, loss_->weights(), penalty_.factors()});
  return penalty_.entry_bounds(*screen_, columns, residuals, responses());
}

void WorkingSet::mark_near(const Point& point, const Strength& strength,
                           std::vector<char>& marks) const {
  const Vector entries = penalty_.entries(variables_, point.pull);
  for (Index j = 0; j < size(); ++j) {
    marks[j] =
        static_cast<char>(marks[j] | (entries[j] >= kNear * strength.lasso) | (point.beta[j] != 0));
  }
}

std::optional<Indices> WorkingSet::prune(const std::vector<Point*>& points,
                                         const std::vector<char>& marks) {
  Indices kept;
  for (int j = 0; j < size(); ++j) {
    const int position = j / responses();
    if (!kept.empty() && kept.back() == position) continue;
    const auto uses = [j](const Point* point) { return point->beta[j] != 0; };
    if (marks[j] || std::any_of(points.rbegin(), points.rend(), uses)) kept.push_back(position);
  }
  if (10 * length(kept) > 9 * positions()) return std::nullopt;
  return keep(with_companions(kept), points);
}

Indices WorkingSet::with_companions(const Indices& positions) const {
  Indices all;
  Indices columns;
  for (const int position : positions) {
    const int column = variables_.columns[position];
    if (column == kIntercept) {
      all.push_back(position);
    } else {
      columns.push_back(column);
    }
  }
  for (const int column : penalty_.with_companions(columns)) all.push_back(position_[column]);
  std::sort(all.begin(), all.end());
  return all;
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
  for (const int column : variables_.columns) {
    if (column != kIntercept) position_[column] = kOutside;
  }
  block_->keep(positions);
  compact(variables_.columns, positions);
  compact(column_scales_, positions);
  compact(variables_.scales, variables);
  for (int position = 0; position < length(variables_.columns); ++position) {
    if (variables_.columns[position] != kIntercept)
      position_[variables_.columns[position]] = position;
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
    block_->add_product(used, values.data(), 1, precision, &out[k * rows_.size()]);
  }
}

// Orders by variable the products of the positions from `first` on with each response's vector.
void WorkingSet::spread(const double* products, Index first, Vector& out) const {
  const int count = responses();
  const Index width = positions() - first;
  out.resize(size());
  for (int k = 0; k < count; ++k) {
    for (Index j = 0; j < width; ++j) out[(first + j) * count + k] = products[j + k * width];
  }
}

void WorkingSet::cross(const Vector& by_row, Vector& out, Precision precision) const {
  spread(block_->cross(sequence(0, positions()), by_row.data(), responses(), precision).data(), 0,
         out);
}

Vector WorkingSet::joined_curvature(const Vector& means, const Indices& left, const Indices& right,
                                    Precision precision) const {
  const Index rows = length(rows_);
  const double one = 1;
  Vector columns(rows * length(right));
  for (Index j = 0; j < length(right); ++j) {
    block_->add_product({right[j]}, &one, 1, Precision::exact, &columns[j * rows]);
  }
  loss_->apply_curvature(means, columns.data(), length(right));
  return block_->cross(left, columns.data(), length(right), precision);
}

// Groups just large enough to share the passes over the block.
std::vector<std::vector<Point*>> WorkingSet::groups_of(const std::vector<Point*>& points) const {
  const Index size = responses() > Lanes<double>::kCount ? 2 : Lanes<double>::kCount;
  std::vector<std::vector<Point*>> groups;
  for (Index k = 0; k < length(points); k += size) {
    groups.emplace_back(points.begin() + k, points.begin() + std::min(k + size, length(points)));
  }
  return groups;
}

void WorkingSet::find_pulls(const std::vector<Point*>& points, Index first) {
  for (const auto& group : groups_of(points)) {
    change_.clear();
    for (const Point* point : group) {
      change_.insert(change_.end(), point->residual.begin(), point->residual.end());
    }
    const Vector products = block_->cross(sequence(first, positions()), change_.data(),
                                          length(group) * responses(), Precision::exact);
    for (Index k = 0; k < length(group); ++k) {
      spread(products.data() + k * responses() * (positions() - first), first, group[k]->pull);
    }
  }
}

void WorkingSet::evaluate(const std::vector<Point*>& points) {
  for (const auto& group : groups_of(points)) evaluate_group(group);
}

void WorkingSet::evaluate_group(const std::vector<Point*>& points) {
  const int count = responses();
  const Index cells = length(rows_) * count;
  const Indices all = sequence(0, positions());
  Vector values;
  values.reserve(points.size() * size());
  for (const Point* point : points) {
    for (int k = 0; k < count; ++k) {
      for (const int position : all) values.push_back(point->beta[position * count + k]);
    }
  }
  change_.assign(points.size() * cells, 0);
  block_->add_product(all, values.data(), length(points) * count, Precision::exact, change_.data());
  const double* link = change_.data();
  for (Point* point : points) {
    point->link.clear();
    point->means.assign(link, link + cells);
    point->deviance = loss_->evaluate(point->means, point->residual);
    point->pull_error = 0;
    link += cells;
  }
  find_pulls(points, 0);
}

void WorkingSet::evaluate_rows(Point& point) {
  multiply(point.beta, point.link);
  point.means = point.link;
  point.deviance = loss_->evaluate(point.means, point.residual);
}

void WorkingSet::evaluate(Point& point) {
  evaluate_rows(point);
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
  point.deviance = loss_->evaluate(point.means, point.residual);
  change_ = point.residual;
  add_scaled(-1, near.residual, change_);
  cross(change_, point.pull, Precision::rough);
  // Roundings are independent, so they add in squares, and those of the links average out.
  double largest = 0;
  for (const double pull : point.pull) largest = std::max(largest, std::abs(pull));
  const double sizes = moved * loss_->spread() / root_rows + std::sqrt(dot(change_, change_));
  point.pull_error = std::hypot(near.pull_error, kRoughError * (sizes + 2 * largest));
  add_scaled(1, near.pull, point.pull);
}

double WorkingSet::objective(const Point& point, const Strength& strength) const {
  return point.deviance / 2 + penalty_.value(variables_, point.beta, strength);
}

// Large coefficients that cancel, as those of near twins do, leave fewer digits in the links.
double WorkingSet::rounding_growth(const Point& point) const {
  const double norm = std::sqrt(dot(point.beta, point.beta));
  return norm > 0 ? 1 + 0.05 * norm / loss_->link_scale() : 1;
}

bool WorkingSet::improves(const Point& trial, const Point& before, const Strength& strength,
                          Precision precision) const {
  const double old = objective(before, strength);
  const double rounding =
      (precision == Precision::rough ? 1e-11 : 1e-13) * (old + loss_->deviance_scale());
  return objective(trial, strength) <= old + rounding * rounding_growth(before);
}

double WorkingSet::worst_violation(const Point& point, const Goal& goal, Index first) const {
  const Tolerance tolerance{goal.tolerance.relative, goal.tolerance.floor * rounding_growth(point)};
  return penalty_.violation(variables_, point.beta, point.pull, {goal.strength, tolerance}, first);
}

double WorkingSet::strictest(const Tolerance& tolerance) const {
  double least = kInfinity;
  for (const VariableScale& scale : variables_.scales) least = std::min(least, tolerance.of(scale));
  return least;
}

Solution WorkingSet::solution(const Vector& beta, double deviance, std::optional<Method> method,
                              double violation) const {
  const int count = responses();
  const Indices& classes = loss_->classes();
  Solution solution{{}, {}, {}, deviance, method, violation};
  const Index used = size() - std::count(beta.begin(), beta.end(), 0.0);
  solution.variables.reserve(used);
  solution.values.reserve(used);
  Vector intercepts(count, loss_->center());
  for (Index position = 0; position < positions(); ++position) {
    const double* values = &beta[position * count];
    const ColumnScale& scale = column_scales_[position];
    // Adding one number to every class changes nothing, so unpenalised ones are made to sum to 0.
    const bool floats = loss_->has_free_level() && scale.variable.factor == 0;
    const double level = floats ? std::reduce(values, values + count) / count : 0;
    for (int k = 0; k < count; ++k) {
      if (variables_.columns[position] == kIntercept) {
        intercepts[k] += values[k] - level;
      } else if (values[k] != level) {
        solution.variables.push_back(variables_.columns[position] * problem_.responses +
                                     classes[k]);
        solution.values.push_back((values[k] - level) * scale.inverse);
        intercepts[k] -= solution.values.back() * scale.center;
      }
    }
  }
  solution.intercepts.assign(problem_.responses, kAbsentClass);
  const double level =
      loss_->has_free_level() ? std::reduce(intercepts.begin(), intercepts.end()) / count : 0;
  for (int k = 0; k < count; ++k)
    solution.intercepts[classes[k]] = problem_.intercept ? intercepts[k] - level : 0;
  return solution;
}

Vector WorkingSet::adopt(const Solution& solution) {
  Indices columns = solution.variables;
  for (int& column : columns) column /= problem_.responses;
  admit(columns, {});
  const Indices& classes = loss_->classes();
  Vector beta(size());
  for (int k = 0; k < responses() && problem_.intercept; ++k) {
    beta[k] = solution.intercepts[classes[k]] - loss_->center();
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
