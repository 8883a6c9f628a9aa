#include "core/penalized/solvers/model.h"

#include <algorithm>

namespace honestfit::penalized {

void Model::take_in(const Point& point, const Strength& strength) {
  if (size() == set_.size()) return;
  std::vector<char> is_wanted(set_.size(), set_.is_selective() ? 0 : 1);
  if (set_.is_selective()) set_.mark_near(point, strength, is_wanted);
  for (const int variable : members_) is_wanted[variable] = 0;
  for (int variable = 0; variable < set_.size(); ++variable) {
    if (!is_wanted[variable]) continue;
    if (size() % variables_.responses == 0) {
      variables_.columns.push_back(set_.variables().columns[variable / set_.responses()]);
    }
    members_.push_back(variable);
    variables_.scales.push_back(set_.scales()[variable]);
  }
  solver_->grow(variables_);
  hessian_.reserve(size(), size());
}

// Computes the rows and columns of the members from `first` on, for one pair of responses at a
// time.
void Model::fill_hessian(Index first, Precision precision) {
  constexpr Index width = 24;
  const int responses = set_.responses();
  std::vector<Indices> places(responses);
  std::vector<Indices> positions(responses);
  for (int place = 0; place < size(); ++place) {
    places[members_[place] % responses].push_back(place);
    positions[members_[place] % responses].push_back(members_[place] / responses);
  }
  const auto count_below = [&](int response, Index place) {
    const Indices& own = places[response];
    return std::lower_bound(own.begin(), own.end(), place) - own.begin();
  };
  Vector weights(set_.rows().size());
  for (int b = 0; b < responses; ++b) {
    const Index first_new = count_below(b, first);
    for (int a = 0; a < responses && first_new < length(places[b]); ++a) {
      set_.loss().positive_curvature(means_, a, b, weights.data());
      for (Index start = first_new; start < length(places[b]); start += width) {
        executor_.checkpoint();
        const Index last = std::min(length(places[b]), start + width);
        // Of two responses' new members, the products are found once, under the later response.
        const Index height = count_below(a, a < b   ? size()
                                            : a > b ? first
                                                    : places[b][last - 1] + 1);
        if (height == 0) continue;
        const Indices left(positions[a].begin(), positions[a].begin() + height);
        const Indices right(positions[b].begin() + start, positions[b].begin() + last);
        const Vector products =
            set_.loss().family().compares_rows()
                ? set_.joined_curvature(means_, left, right, precision)
                : set_.block().weighted_cross(weights.data(), left, right, precision);
        for (Index j = start; j < last; ++j) {
          for (Index i = 0; i < height; ++i) {
            const double value = products[i + (j - start) * height];
            hessian_(places[a][i], places[b][j]) = value;
            hessian_(places[b][j], places[a][i]) = value;
          }
        }
      }
    }
  }
  // Adding one number to a column's coefficient in every class changes nothing, which would make
  // the Hessian singular. With no penalty to settle that number, a curvature along it holds it.
  for (Index j = first; j < size() && set_.loss().has_free_level(); ++j) {
    if (variables_.scales[j].factor > 0) continue;
    for (int k = 0; k < responses; ++k) hessian_(j - members_[j] % responses + k, j) += 0.1;
  }
}

Vector Model::of_members(const Vector& values) const {
  Vector own(members_.size());
  for (Index place = 0; place < size(); ++place) own[place] = values[members_[place]];
  return own;
}

void Model::restart(const Point& point, const Strength& strength, Precision precision) {
  const Index kept = set_.loss().has_constant_curvature() ? size() : 0;
  take_in(point, strength);
  means_ = point.means;
  fill_hessian(kept, precision);
  solver_->restart(of_members(point.beta));
}

Vector Model::step(const Point& from, const Goal& goal, Precision precision) {
  const Index old = size();
  take_in(from, goal.strength);
  if (size() > old) fill_hessian(old, precision);
  solver_->recenter(of_members(from.beta), of_members(from.pull));
  solver_->solve({goal.strength, {goal.tolerance.relative / 8, goal.tolerance.floor / 8}});
  Vector beta(set_.size());
  for (Index place = 0; place < size(); ++place) beta[members_[place]] = solver_->beta()[place];
  return beta;
}

void Model::mark_active(std::vector<char>& marks) const {
  for (const int place : solver_->active()) marks[members_[place]] = 1;
}

void Model::keep(const Indices& variables) {
  Indices kept;
  variables_.columns.clear();
  for (int place = 0; place < size(); ++place) {
    const auto found = std::lower_bound(variables.begin(), variables.end(), members_[place]);
    if (found == variables.end() || *found != members_[place]) continue;
    const auto variable = static_cast<int>(found - variables.begin());
    if (length(kept) % variables_.responses == 0) {
      variables_.columns.push_back(set_.variables().columns[variable / set_.responses()]);
    }
    members_[kept.size()] = variable;
    variables_.scales[kept.size()] = variables_.scales[place];
    kept.push_back(place);
  }
  members_.resize(kept.size());
  variables_.scales.resize(kept.size());
  for (Index j = 0; j < size(); ++j) {
    for (Index i = 0; i < size(); ++i) hessian_(i, j) = hessian_(kept[i], kept[j]);
  }
  solver_->keep(kept);
}

}  // namespace honestfit::penalized
