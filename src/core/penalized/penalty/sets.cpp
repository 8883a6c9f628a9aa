#include "core/penalized/penalty/sets.h"

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

// A column that the others leave less than this share of its variance adds nothing to their span.
constexpr double kDependent = 1e-11;

// The columns of L, where LL' is a matrix of correlations: Cholesky's factor, with the largest
// pivot first and as many columns as the rank.
Vector pivoted_root(const Vector& correlations, Index size) {
  Vector root;
  Vector left(size, 1);
  for (Index rank = 0; rank < size; ++rank) {
    const Index pivot = std::max_element(left.begin(), left.end()) - left.begin();
    if (!(left[pivot] > kDependent)) break;
    const auto first = correlations.begin() + pivot * size;
    root.insert(root.end(), first, first + size);
    double* column = &root[rank * size];
    for (Index c = 0; c < rank; ++c)
      add_scaled(size, -root[pivot + c * size], &root[c * size], column);
    const double inverse = 1 / std::sqrt(left[pivot]);
    for (Index i = 0; i < size; ++i) {
      column[i] *= inverse;
      left[i] -= column[i] * column[i];
    }
    left[pivot] = 0;
  }
  return root;
}

// T, in the span of L, with L'T = I. Gram and Schmidt give L = QU, and then TU' = Q.
Vector dual_basis(Vector columns, Index size) {
  const Index rank = length(columns) / size;
  const auto column = [&](Index c) { return &columns[c * size]; };
  Vector upper(rank * rank);
  for (Index c = 0; c < rank; ++c) {
    for (Index a = 0; a < c; ++a) {
      upper[a + c * rank] = dot(size, column(a), column(c));
      add_scaled(size, -upper[a + c * rank], column(a), column(c));
    }
    upper[c + c * rank] = norm(size, column(c));
    standardize(size, column(c), 0, 1 / upper[c + c * rank], column(c));
  }
  for (Index c = rank - 1; c >= 0; --c) {
    standardize(size, column(c), 0, 1 / upper[c + c * rank], column(c));
    for (Index a = 0; a < c; ++a) add_scaled(size, -upper[a + c * rank], column(c), column(a));
  }
  return columns;
}

}  // namespace

Basis::Basis(const StandardizedColumns& set, double factor)
    : columns(set.columns),
      slopes(set.scales.size()),
      root(pivoted_root(set.products, size())),
      inverse(dual_basis(root, size())) {
  for (Index i = 0; i < size(); ++i) slopes[i] = set.scales[i].slope;
  rank = length(root) / size();
  weight = factor * std::sqrt(static_cast<double>(rank));
  for (Index c = 0; c < rank; ++c) {
    growth = std::max(growth, inner(size(), &inverse[c * size()], &inverse[c * size()]));
  }
}

void PlacedSet::project_long(const Vector& matrix, const double* values, double* out) const {
  const Index size = basis->size();
  Vector own(size);
  for (int k = 0; k < responses; ++k) {
    for (Index i = 0; i < size; ++i) own[i] = values[variables[i] + k];
    for (Index c = 0; c < basis->rank; ++c) {
      out[c * responses + k] = dot(size, &matrix[c * size], own.data());
    }
  }
}

void PlacedSet::expand(const double* z, double* beta) const {
  const Index size = basis->size();
  for (int k = 0; k < responses; ++k) {
    for (const int variable : variables) beta[variable + k] = 0;
    for (Index c = 0; c < basis->rank; ++c) {
      const double* column = &basis->inverse[c * size];
      const double coordinate = z[c * responses + k];
      for (Index i = 0; i < size; ++i) beta[variables[i] + k] += column[i] * coordinate;
    }
  }
}

Sets::Sets(const TrainingSet& training, const Vector& labels)
    : set_of_(labels.size(), -1), position_(labels.size()) {
  std::vector<Indices> members(labels.size());
  for (int j = 0; j < length(labels); ++j) {
    if (!(labels[j] >= 0 && labels[j] < static_cast<double>(labels.size()))) {
      throw Error("The fit is damaged: a column has no set.");
    }
    members[static_cast<Index>(labels[j])].push_back(j);
  }
  TrainingColumns columns(training);
  for (const Indices& own : members) {
    if (own.empty()) continue;
    if (own.size() > 64) training.executor.checkpoint();
    const StandardizedColumns set = columns.standardize(own);
    if (set.columns.empty()) continue;
    for (const int column : set.columns) set_of_[column] = static_cast<int>(bases_.size());
    bases_.emplace_back(set, training.problem.penalty_factor[set.columns.front()]);
  }
  is_seen_.resize(bases_.size());
}

double Sets::largest_growth() const {
  double largest = 1;
  for (const Basis& basis : bases_) largest = std::max(largest, basis.growth);
  return largest;
}

std::vector<const Basis*> Sets::touched_by(const Indices& columns) const {
  std::vector<const Basis*> touched;
  for (const int column : columns) {
    const int set = column == Variables::kIntercept ? -1 : set_of_[column];
    if (set < 0 || is_seen_[set]) continue;
    is_seen_[set] = 1;
    touched.push_back(&bases_[set]);
  }
  for (const Basis* basis : touched) is_seen_[basis - bases_.data()] = 0;
  return touched;
}

std::vector<PlacedSet> Sets::place(const Variables& variables) const {
  const Indices& columns = variables.columns;
  std::vector<PlacedSet> placed;
  for (int position = 0; position < length(columns); ++position) {
    if (columns[position] == Variables::kIntercept) {
      placed.push_back({&intercept_, variables.responses, {position * variables.responses}});
    } else {
      position_[columns[position]] = position;
    }
  }
  for (const Basis* basis : touched_by(columns)) {
    Indices own = basis->columns;
    for (int& entry : own) {
      const int position = position_[entry];
      if (position >= length(columns) || columns[position] != entry)
        throw Error("A set is not whole.");
      entry = position * variables.responses;
    }
    placed.push_back({basis, variables.responses, std::move(own)});
  }
  return placed;
}

}  // namespace honestfit::penalized
