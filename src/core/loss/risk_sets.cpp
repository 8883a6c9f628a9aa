#include "core/loss/risk_sets.h"

#include <array>
#include <cmath>

#include "core/linalg/elementary.h"
#include "core/linalg/elementwise.h"
#include "core/linalg/products.h"

namespace honestfit::loss {
namespace {

// A smaller sum of risks is left to a later band, since the Hessian divides by its square.
constexpr double kLeastSum = 1e-120;

// Of the places in a span, the multiple of the highest power of two. No run about such an anchor is
// longer than that power, so P places have at most P log(P) slots.
int roundest_place(const Span& span) {
  int anchor = span.last - 1;
  while (anchor > span.first && (anchor & (anchor - 1)) >= span.first) anchor &= anchor - 1;
  return anchor;
}

// Several running maxima, so that no comparison waits for the last.
double largest(Index count, const double* values) {
  constexpr Index kWays = 8;
  std::array<double, kWays> tops{};
  tops.fill(values[0]);
  Index i = 0;
  for (; i + kWays <= count; i += kWays) {
    HONESTFIT_UNROLL for (Index k = 0; k < kWays; ++k) tops[k] = std::max(tops[k], values[i + k]);
  }
  for (; i < count; ++i) tops[0] = std::max(tops[0], values[i]);
  return *std::max_element(tops.begin(), tops.end());
}

}  // namespace

EventTimes::EventTimes(const SurvivalRows& y) : spans(y.rows) {
  struct Stop {
    double stratum;
    double time;
    int row;
  };
  std::vector<Stop> stops(y.rows);
  for (int i = 0; i < y.rows; ++i) {
    if (!(y.start(i) < y.stop(i)) || std::isnan(y.stratum(i))) {
      throw Error("Each row must have a stratum, and stop after it starts.");
    }
    stops[i] = {y.stratum(i), y.stop(i), i};
  }
  const auto is_earlier = [](const Stop& a, const Stop& b) {
    return a.stratum != b.stratum ? a.stratum < b.stratum : a.time < b.time;
  };
  std::sort(stops.begin(), stops.end(), is_earlier);
  Index stratum_start = 0;
  for (auto first = stops.begin(), last = first; first != stops.end(); first = last) {
    if (first != stops.begin() && first[-1].stratum != first->stratum) {
      stratum_start = length(times);
    }
    Time time{first->row, 0, 0};
    for (; last != stops.end() && !is_earlier(*first, *last); ++last) {
      if (!y.has_event(last->row)) continue;
      time = {last->row, time.events + 1, time.weight + y.weights[last->row]};
    }
    if (time.events > 0) times.push_back(time);
    for (auto stop = first; stop != last; ++stop) {
      const auto is_missed = [&](const Time& at) { return y.stop(at.row) <= y.start(stop->row); };
      auto entry = times.begin() + stratum_start;
      if (entry != times.end() && is_missed(*entry)) {
        entry = std::partition_point(entry, times.end(), is_missed);
      }
      spans[stop->row] = {static_cast<int>(entry - times.begin()), static_cast<int>(times.size())};
    }
  }
}

SpanSums::SpanSums(const std::vector<Span>& spans, int places)
    : places_(places), later_(spans.size()), groups_(spans.size()) {
  Indices reach(places);
  for (const Span& span : spans) {
    if (span.first < span.last) reach[span.first] = std::max(reach[span.first], span.last);
  }
  Indices group_of(places);
  Indices group_starts;
  for (int place = 0, end = 0; place < places; ++place) {
    if (place >= end) group_starts.push_back(place);
    end = std::max(end, reach[place]);
    group_of[place] = static_cast<int>(group_starts.size()) - 1;
  }

  // A span from its group's start, as all are without late entry, is one piece.
  const auto anchor_of = [&](const Span& span) {
    return span.first == group_starts[group_of[span.first]] ? span.first : roundest_place(span);
  };
  Indices after(places);
  Indices before(places);
  for (const Span& span : spans) {
    if (span.first == span.last) continue;
    const int anchor = anchor_of(span);
    after[anchor] = std::max(after[anchor], span.last - anchor);
    before[anchor] = std::max(before[anchor], anchor - span.first);
  }
  Indices first_slot(places);
  for (int anchor = 0; anchor < places; ++anchor) {
    first_slot[anchor] = static_cast<int>(slots_.size());
    for (int k = 0; k < after[anchor]; ++k) slots_.push_back({anchor + k, k == 0});
    for (int k = 0; k < before[anchor]; ++k) slots_.push_back({anchor - 1 - k, k == 0});
  }
  auto next_group = static_cast<int>(group_starts.size());
  for (int i = 0; i < length(spans); ++i) {
    const auto [first, last] = spans[i];
    groups_[i] = first == last ? next_group++ : group_of[first];
    later_[i] = static_cast<int>(slots_.size());
    if (first == last) continue;
    const int anchor = anchor_of(spans[i]);
    later_[i] = first_slot[anchor] + (last - 1 - anchor);
    if (anchor == first) continue;
    earlier_.push_back({i, first_slot[anchor] + after[anchor] + (anchor - 1 - first)});
  }
}

void SpanSums::gather(const double* by_row, const double* factors, double* by_place,
                      Vector& scratch) const {
  scratch.assign(slots_.size() + 1, 0);
  for (Index i = 0; i < length(later_); ++i) scratch[later_[i]] += by_row[i] * factors[i];
  for (const auto [row, slot] : earlier_) scratch[slot] += by_row[row] * factors[row];
  std::fill_n(by_place, places_, 0.0);
  double sum = 0;
  for (Index slot = length(slots_) - 1; slot >= 0; --slot) {
    sum += scratch[slot];
    by_place[slots_[slot].place] += sum;
    if (slots_[slot].is_anchor) sum = 0;
  }
}

void SpanSums::spread(const double* by_place, const double* factors, double* by_row,
                      Vector& scratch) const {
  scratch.resize(slots_.size() + 1);
  double sum = 0;
  for (Index slot = 0; slot < length(slots_); ++slot) {
    if (slots_[slot].is_anchor) sum = 0;
    sum += by_place[slots_[slot].place];
    scratch[slot] = sum;
  }
  scratch.back() = 0;
  for (Index i = 0; i < length(later_); ++i) by_row[i] += factors[i] * scratch[later_[i]];
  for (const auto [row, slot] : earlier_) by_row[row] += factors[row] * scratch[slot];
}

RiskSets::RiskSets(const SurvivalRows& y, const std::string& ties)
    : y_(y), events_(y), event_weights_(y.rows) {
  if (ties != "efron" && ties != "breslow") throw Error("Unknown rule for tied times.");
  Indices first_place;
  for (int k = 0; k < length(events_.times); ++k) {
    const EventTimes::Time& time = events_.times[k];
    const int count = ties == "efron" ? time.events : 1;
    for (int left = count; left > 0; --left) {
      terms_.push_back({k, places_, static_cast<double>(left) / count, time.weight / count});
      term_weights_.push_back(terms_.back().weight);
    }
    first_place.push_back(places_);
    places_ += count > 1 ? 2 : 1;
  }
  first_place.push_back(places_++);
  std::vector<Span> spans(y.rows);
  for (Index i = 0; i < y.rows; ++i) {
    const auto [first, last] = events_.spans[i];
    spans[i] = {first_place[first], y.has_event(i) ? first_place[last - 1] + 1 : first_place[last]};
    if (y.has_event(i)) event_weights_[i] = y.weights[i];
  }
  sums_ = SpanSums(spans, places_);
  by_place_.resize(places_);
}

// The links that give each time's events all of its risk, in equal parts.
double RiskSets::saturated() const {
  double total = 0;
  for (const Term& term : terms_) {
    total -= term.weight * std::log(term.share * events_.times[term.time].weight);
  }
  return total;
}

double RiskSets::log_likelihood(const double* links,
                                const std::function<void(const Band&)>& visit) const {
  const Index rows = y_.rows;
  const Index count = length(terms_);
  const double top = largest(rows, links);
  Vector& risks = band_.risks;
  risks.resize(rows);
  band_.inverses.resize(count);
  logs_.resize(count);
  standardize(rows, links, top, 1, risks.data());
  double total = dot(event_weights_, risks);

  // The terms still to be found. At first, none stands for all.
  Indices open;
  for (band_.shift = top;; band_.shift = next_shift(links, open)) {
    const auto exponent = [shift = band_.shift](auto& out, const auto& link)
                              HONESTFIT_LAMBDA { out = link > shift ? 0.0 : link - shift; };
    simd::transform(rows, exponent, risks.data(), links);
    exponentiate(rows, risks.data());
    sums_.gather(risks.data(), y_.weights, by_place_.data(), scratch_);
    Indices later = find_denominators(open);
    for (const int e : open) {
      if (band_.inverses[e] > 0) total -= term_weights_[e] * (band_.shift - top);
    }
    take_logarithms(count, logs_.data());
    total -= dot(term_weights_, logs_);
    if (visit) visit(band_);
    if (later.empty()) return total;
    if (length(later) == length(open) || !std::isfinite(total)) return NAN;
    open = std::move(later);
  }
}

// From the sums of risks, fills in the band's inverses, and leaves in `logs_` its denominators and
// ones elsewhere. Returns those of the `open` terms that are too small for it.
Indices RiskSets::find_denominators(const Indices& open) const {
  const Index count = length(terms_);
  double* denominators = logs_.data();
  const double* sums = by_place_.data();
  Index small = 0;
  for (Index e = 0; e < count; ++e) {
    const Term& term = terms_[e];
    denominators[e] = term.share * sums[term.place] + (1 - term.share) * sums[term.place + 1];
    small += denominators[e] > kLeastSum ? 0 : 1;
  }
  const auto invert = [](auto& out, const auto& x) HONESTFIT_LAMBDA { out = 1.0 / x; };
  simd::transform(count, invert, band_.inverses.data(), denominators);
  if (open.empty() && small == 0) return {};
  Indices later;
  auto next = open.begin();
  for (int e = 0; e < count; ++e) {
    const bool is_open = open.empty() || (next != open.end() && *next == e);
    if (is_open && !open.empty()) ++next;
    if (is_open && denominators[e] > kLeastSum) continue;
    if (is_open) later.push_back(e);
    denominators[e] = 1;
    band_.inverses[e] = 0;
  }
  return later;
}

// The largest link of a row that is at risk in one of the `open` terms.
double RiskSets::next_shift(const double* links, const Indices& open) const {
  std::fill(by_place_.begin(), by_place_.end(), 0.0);
  for (const int e : open) by_place_[terms_[e].place] = 1;
  Vector matters(y_.rows);
  sums_.spread(by_place_.data(), y_.weights, matters.data(), scratch_);
  double shift = -HUGE_VAL;
  for (Index i = 0; i < y_.rows; ++i) {
    if (matters[i] > 0) shift = std::max(shift, links[i]);
  }
  return shift;
}

Vector RiskSets::means(const Band& band, const double* values) const {
  Vector weighted(y_.rows);
  multiply(y_.rows, values, y_.weights, weighted.data());
  sums_.gather(weighted.data(), band.risks.data(), by_place_.data(), scratch_);
  Vector means = band.inverses;
  for (Index e = 0; e < length(terms_); ++e) {
    const Term& term = terms_[e];
    means[e] *= term.share * by_place_[term.place] + (1 - term.share) * by_place_[term.place + 1];
  }
  return means;
}

void RiskSets::add_expected(const Band& band, const double* factors, double* by_row) const {
  std::fill(by_place_.begin(), by_place_.end(), 0.0);
  for (Index e = 0; e < length(terms_); ++e) {
    const Term& term = terms_[e];
    const double hazard = term.weight * band.inverses[e] * (factors != nullptr ? factors[e] : 1);
    by_place_[term.place] += term.share * hazard;
    by_place_[term.place + 1] += (1 - term.share) * hazard;
  }
  sums_.spread(by_place_.data(), band.risks.data(), by_row, scratch_);
}

}  // namespace honestfit::loss
