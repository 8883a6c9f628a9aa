// Who is at risk at each time of an event, and sums over those rows in linear time.
#pragma once

#include <functional>
#include <string>

#include "core/types.h"

namespace honestfit::loss {

/// A survival outcome: four columns that follow one another, and a weight for each row.
struct SurvivalRows {
  Index rows;
  const double* columns;
  const double* weights;

  /// A row is at risk after its start, and up to its stop.
  double start(Index i) const { return columns[i]; }
  double stop(Index i) const { return columns[rows + i]; }
  double status(Index i) const { return columns[2 * rows + i]; }
  double stratum(Index i) const { return columns[3 * rows + i]; }
  bool has_event(Index i) const { return status(i) != 0 && weights[i] > 0; }
};

/// The places from `first` to before `last`.
struct Span {
  int first = 0;
  int last = 0;
};

/// The distinct times of events, by stratum and then by time.
struct EventTimes {
  explicit EventTimes(const SurvivalRows& y);

  struct Time {
    /// One of the rows with an event then, and the number and weight of all of them.
    int row;
    int events;
    double weight;
  };

  std::vector<Time> times;
  /// By row, the times at which it is at risk. Its own event is at the last of them.
  std::vector<Span> spans;
};

/// Sums between rows and the places that their spans cover. Nothing is ever subtracted, so a row
/// with an enormous value leaves no trace outside its span.
class SpanSums {
 public:
  SpanSums() = default;
  SpanSums(const std::vector<Span>& spans, int places);

  /// by_place[p] = the sum of by_row[i] * factors[i] over the rows that cover p.
  void gather(const double* by_row, const double* factors, double* by_place, Vector& scratch) const;

  /// by_row[i] += factors[i] * the sum of by_place over the row's span.
  void spread(const double* by_place, const double* factors, double* by_row, Vector& scratch) const;

  /// Rows have the same group if a chain of overlapping spans joins them.
  const Indices& groups() const { return groups_; }

 private:
  // A span is cut in two at an anchor. The places on one side of an anchor form a run of slots,
  // nearest first, so each piece is the start of a run, and is known by its last slot.
  struct Slot {
    int place;
    bool is_anchor;
  };
  struct Piece {
    int row;
    int slot;
  };

  int places_ = 0;
  std::vector<Slot> slots_;
  /// By row, the piece from the anchor on. A row with an empty span has a slot past the others.
  Indices later_;
  std::vector<Piece> earlier_;
  Indices groups_;
};

/// The partial log-likelihood is the sum of weight * link over the events, less the sum of
/// weight * log(denominator) over these terms. Each time has a place that its whole risk set
/// covers. Under Efron's rule, tied events have a second place that only the survivors cover, and a
/// term each.
class RiskSets {
 public:
  struct Term {
    int time;
    int place;
    /// The denominator is `share` of the sum of risks at `place`, and the rest of that at the next.
    double share;
    double weight;
  };

  /// Terms whose denominators are near enough in size to be found with one scale of risks.
  struct Band {
    /// By row, exp(link - shift). It is wrong only for rows that are in none of the band's terms.
    Vector risks;
    double shift = 0;
    /// By term, one over the denominator, or zero outside the band.
    Vector inverses;
  };

  /// `ties` is "efron" or "breslow". `y` must outlive the object.
  RiskSets(const SurvivalRows& y, const std::string& ties);

  const SurvivalRows& y() const { return y_; }
  const EventTimes& events() const { return events_; }
  const std::vector<Term>& terms() const { return terms_; }
  const SpanSums& sums() const { return sums_; }
  /// With a spare one at the end.
  Index places() const { return places_; }

  /// The log-likelihood of the saturated model.
  double saturated() const;

  /// Returns the partial log-likelihood, after showing `visit` each band. There is one band unless
  /// the links span hundreds. For links that are not finite, it returns NaN.
  double log_likelihood(const double* links, const std::function<void(const Band&)>& visit) const;

  /// By term, the weighted mean of `values` over its risk set, or zero outside the band.
  Vector means(const Band& band, const double* values) const;

  /// by_row += a row's risk times its hazard, with the increments of the terms scaled by `factors`
  /// if these are given.
  void add_expected(const Band& band, const double* factors, double* by_row) const;

 private:
  Indices find_denominators(const Indices& open) const;
  double next_shift(const double* links, const Indices& open) const;

  SurvivalRows y_;
  EventTimes events_;
  std::vector<Term> terms_;
  Vector term_weights_;
  Vector event_weights_;
  SpanSums sums_;
  int places_ = 0;
  mutable Band band_;
  mutable Vector by_place_;
  mutable Vector logs_;
  mutable Vector scratch_;
};

}  // namespace honestfit::loss
