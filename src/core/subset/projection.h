// A least-squares model that terms enter and leave, by orthogonal transformations alone.
#pragma once

#include "core/subset/factor.h"
#include "core/subset/problem.h"

namespace honestfit::subset {

/// The factor is kept turned so that its first rank() coordinates span the model. The rest of any
/// column is then its residual. Each column in the basis has a dual: the vector in that span whose
/// inner product is 1 with it and 0 with the others, so that its inner product with the outcome is
/// the column's coefficient.
class Projection {
 public:
  /// What adding or dropping a term would do.
  struct Change {
    /// The coefficients gained or lost.
    int df = 0;
    double rss = 0;
  };

  /// The empty model. The arguments must outlive it and its copies.
  Projection(const Factor& factor, const Terms& terms, Executor& executor);

  int rank() const { return static_cast<int>(basis_.size()); }
  double rss() const { return rss_; }
  bool fits_exactly() const { return rss_ <= factor_->least_rss; }
  bool has(int term) const { return is_in_[term] != 0; }
  /// The terms in the order of their entry, and the columns that span them.
  const Indices& members() const { return members_; }
  const Indices& basis() const { return basis_; }

  /// Whether the hierarchy of the terms allows it.
  bool can_add(int term) const;
  bool can_drop(int term) const;

  /// Both append the columns that would join the basis to `entering`, if it is given.
  Change if_added(int term, Indices* entering = nullptr) const;
  Change if_dropped(int term, Indices* entering = nullptr) const;

  void add(int term);
  void drop(int term);
  /// Drops the terms that the others span, the latest first.
  void drop_redundant();

  /// This model with more terms, whose columns count as aliased only if no more than rounding is
  /// left of them. No model between the two fits better. Only those terms may then be dropped.
  Projection bound_with(const Indices& terms) const;

  /// Whether a column of the term is in the basis, yet would be aliased if it came last.
  bool is_nearly_aliased(int term) const;

  Candidate candidate() const;

  /// residual_length() entries. The column after the last predictor is the outcome.
  const double* residual(int j) const { return column(j) + rank(); }
  Index residual_length() const { return rows_ - rank(); }
  int outcome() const { return static_cast<int>(slot_.size()); }

  /// rank() entries, for a column of the basis.
  const double* dual(int j) const { return &duals_[slot_[j] * rows_]; }
  double slope(int j) const;

 private:
  const double* column(int j) const { return values_.data() + j * rows_; }
  double* column(int j) { return values_.data() + j * rows_; }
  double negligible(int j) const { return strictness_ * factor_->negligible[j]; }
  void add_column(int j);
  void extend_basis(int j);
  void drop_column(int j);
  void update_rss();

  const Factor* factor_;
  const Terms* terms_;
  Executor* executor_;
  Index rows_;
  Vector values_;
  Vector duals_;
  Indices basis_;
  /// Each column's place in the basis, or -1.
  Indices slot_;
  /// Columns of the model's terms that the basis spans already.
  Indices aliased_;
  Indices members_;
  std::vector<char> is_in_;
  double rss_ = 0;
  double strictness_ = 1;
};

}  // namespace honestfit::subset
