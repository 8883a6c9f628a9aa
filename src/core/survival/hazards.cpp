#include "core/survival/hazards.h"

#include <cmath>

#include "core/linalg/products.h"

namespace honestfit::survival {

using loss::RiskSets;

Vector cumulative_hazards(const RiskSets& sets, const double* links) {
  const auto& times = sets.events().times;
  Vector hazards(times.size());
  sets.log_likelihood(links, [&](const RiskSets::Band& band) {
    for (Index e = 0; e < length(sets.terms()); ++e) {
      const RiskSets::Term& term = sets.terms()[e];
      if (band.inverses[e] == 0) continue;
      hazards[term.time] += std::exp(std::log(term.weight * band.inverses[e]) - band.shift);
    }
  });
  for (Index k = 1; k < length(times); ++k) {
    if (sets.y().stratum(times[k].row) == sets.y().stratum(times[k - 1].row)) {
      hazards[k] += hazards[k - 1];
    }
  }
  return hazards;
}

Vector martingale_residuals(const RiskSets& sets, const double* links) {
  Vector residuals(sets.y().rows);
  sets.log_likelihood(links, [&](const RiskSets::Band& band) {
    sets.add_expected(band, nullptr, residuals.data());
  });
  for (Index i = 0; i < length(residuals); ++i) residuals[i] = sets.y().status(i) - residuals[i];
  return residuals;
}

// A score residual is the Schoenfeld residual, less the sum over the terms of the row's expected
// events times its distance from the term's mean.
ColumnResiduals column_residuals(const RiskSets& sets, const double* links, const double* x) {
  const loss::SurvivalRows& y = sets.y();
  const auto& times = sets.events().times;
  Vector centred(y.rows);
  standardize(y.rows, x, x[0], 1, centred.data());
  Vector time_means(times.size());
  Vector expected(y.rows);
  ColumnResiduals residuals{Vector(y.rows), Vector(y.rows)};
  sets.log_likelihood(links, [&](const RiskSets::Band& band) {
    const Vector means = sets.means(band, centred.data());
    for (Index e = 0; e < length(means); ++e) {
      const RiskSets::Term& term = sets.terms()[e];
      time_means[term.time] += term.weight / times[term.time].weight * means[e];
    }
    sets.add_expected(band, nullptr, expected.data());
    sets.add_expected(band, means.data(), residuals.score.data());
  });
  for (Index i = 0; i < y.rows; ++i) {
    if (y.has_event(i)) {
      residuals.schoenfeld[i] = centred[i] - time_means[sets.events().spans[i].last - 1];
    }
    residuals.score[i] += residuals.schoenfeld[i] - expected[i] * centred[i];
  }
  return residuals;
}

}  // namespace honestfit::survival
