#include "core/penalized/penalty/penalty.h"

#include <utility>

namespace honestfit::penalized {
namespace {

// The kinds form a list, which is complete once the library has loaded.
const PenaltyKind* last_kind = nullptr;

}  // namespace

const Vector& setting_by_column(const Problem& problem, const std::string& name) {
  const auto found = problem.penalty_settings.find(name);
  if (found == problem.penalty_settings.end() || length(found->second) != problem.cols()) {
    throw Error("The fit is damaged: its penalties do not match its columns.");
  }
  return found->second;
}

PenaltyKind::PenaltyKind(std::string_view name, Make make) noexcept
    : name_(name), make_(make), next_(std::exchange(last_kind, this)) {}

std::unique_ptr<Penalty> PenaltyKind::make(const TrainingSet& training) {
  for (const PenaltyKind* kind = last_kind; kind != nullptr; kind = kind->next_) {
    if (kind->name_ == training.problem.penalty) return kind->make_(training);
  }
  throw Error("Unknown penalty.");
}

}  // namespace honestfit::penalized
