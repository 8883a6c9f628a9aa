#include "core/subset/steps.h"

#include <map>
#include <optional>

#include "core/subset/scorer.h"

namespace honestfit::subset {
namespace {

// Criteria closer than this are tied, and the move that was listed first wins.
constexpr double kTie = 1e-7;
// On a whole path, terms of different sizes are compared by AIC.
constexpr double kPathPenalty = 2;

class Stepper {
 public:
  Stepper(const Problem& problem, const Factor& factor, const Indices& rows, Executor& executor)
      : problem_(problem),
        executor_(executor),
        model_(factor, problem.terms, executor),
        scorer_(make_scorer(problem, factor, rows, model_, executor)),
        penalty_(problem.penalty > 0 ? problem.penalty : kPathPenalty),
        from_full_(problem.method == Method::backward || problem.method == Method::both_from_full),
        both_ways_(problem.method != Method::backward && problem.method != Method::forward) {}

  Path run() {
    for (int t = 0; t < length(problem_.terms); ++t) {
      if (from_full_ || problem_.terms[t].kept) model_.add(t);
    }
    settle();
    while (model_.rank() > problem_.max_size && take(best_move(false, true))) continue;
    if (problem_.penalty > 0) {
      descend();
    } else {
      traverse();
    }
    Path path;
    for (auto& [size, visit] : visits_) path.push_back(std::move(visit.model));
    if (path.empty()) path.push_back(scorer_->candidate());
    return path;
  }

 private:
  struct Choice {
    int term;
    int size;
    double loss;
  };

  struct Visit {
    double loss;
    Candidate model;
  };

  double criterion(double loss, int size) const { return loss + penalty_ * size; }

  void descend() {
    while (true) {
      const double to_beat = criterion(scorer_->loss(), model_.rank()) - kTie;
      if (!take(best_move(both_ways_ || !from_full_, both_ways_ || from_full_, to_beat))) return;
    }
  }

  // Both ways, this is floating search: a step back is taken whenever it reaches a better model
  // than any seen of its size.
  void traverse() {
    while (take(best_move(!from_full_, from_full_))) {
      while (both_ways_) {
        const std::optional<Choice> back = best_move(from_full_, !from_full_);
        if (!back || !is_record(back->loss + 2 * kTie, back->size)) break;
        const double before = record_at(back->size);
        take(back);
        if (!(record_at(back->size) < before)) break;
      }
    }
  }

  double record_at(int size) const {
    const auto visit = visits_.find(size);
    return visit == visits_.end() ? INFINITY : visit->second.loss;
  }

  bool is_record(double loss, int size) const { return loss < record_at(size); }

  bool take(const std::optional<Choice>& choice) {
    if (!choice) return false;
    if (model_.has(choice->term)) {
      model_.drop(choice->term);
    } else {
      model_.add(choice->term);
    }
    settle();
    return true;
  }

  void settle() {
    executor_.checkpoint();
    if (from_full_ || both_ways_) model_.drop_redundant();
    scorer_->update();
    // A model that is reached again must not displace itself by rounding.
    if (model_.rank() <= problem_.max_size && is_record(scorer_->loss() + kTie, model_.rank())) {
      visits_[model_.rank()] = {scorer_->loss(), scorer_->candidate()};
    }
  }

  std::vector<Move> list_moves(bool adding, bool dropping) const {
    std::vector<Move> moves;
    moves.reserve(problem_.terms.size());
    for (const int t : model_.members()) {
      if (dropping && model_.can_drop(t)) moves.push_back({t, model_.if_dropped(t)});
    }
    if (!adding || model_.rank() >= problem_.max_size || scorer_->fits_exactly()) return moves;
    for (int t = 0; t < length(problem_.terms); ++t) {
      if (!model_.can_add(t)) continue;
      const Projection::Change change = model_.if_added(t);
      if (change.df > 0 && model_.rank() + change.df <= problem_.max_size) {
        moves.push_back({t, change});
      }
    }
    return moves;
  }

  int size_after(const Move& move) const {
    return model_.rank() + (model_.has(move.term) ? -move.change.df : move.change.df);
  }

  // Moves are scored in the order of their bounds, until no bound leaves room to win.
  std::optional<Choice> best_move(bool adding, bool dropping, double to_beat = INFINITY) {
    const std::vector<Move> moves = list_moves(adding, dropping);
    Vector bounds = scorer_->bounds_after(moves);
    for (Index i = 0; i < length(moves); ++i) {
      bounds[i] = criterion(bounds[i], size_after(moves[i]));
    }
    std::optional<Choice> best;
    Index best_at = 0;
    for (Index scored = 0; scored < length(moves); ++scored) {
      const Index at = std::min_element(bounds.begin(), bounds.end()) - bounds.begin();
      if (!(bounds[at] < to_beat + (best ? kTie : 0))) break;
      bounds[at] = INFINITY;
      const Choice choice{moves[at].term, size_after(moves[at]), scorer_->loss_after(moves[at])};
      const double value = criterion(choice.loss, choice.size);
      if (value < to_beat + (!best ? 0 : at < best_at ? kTie : -kTie)) {
        best = choice;
        best_at = at;
        to_beat = std::min(to_beat, value);
      }
    }
    return best;
  }

  const Problem& problem_;
  Executor& executor_;
  Projection model_;
  std::unique_ptr<Scorer> scorer_;
  double penalty_;
  bool from_full_;
  bool both_ways_;
  std::map<int, Visit> visits_;
};

}  // namespace

Path take_steps(const Problem& problem, const Factor& factor, const Indices& rows,
                Executor& executor) {
  return Stepper(problem, factor, rows, executor).run();
}

}  // namespace honestfit::subset
