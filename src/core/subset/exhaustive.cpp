// This layer branches on the terms that need care: factors, parents of interactions, and columns
// that are aliased or nearly so. Once those are decided, `search_columns()` takes over.
//
// What little is left of a nearly aliased column can still fit the outcome, and a smaller model may
// keep it. So the model that gives the bounds keeps it too, and is then no candidate itself.
#include "core/subset/exhaustive.h"

#include <optional>
#include <utility>

#include "core/linalg/products.h"
#include "core/subset/column_search.h"

namespace honestfit::subset {
namespace {

// Past this variance inflation, updates of a Gram matrix or its inverse lose too many digits.
constexpr double kLargestInflation = 1e6;
// What a search by AIC or BIC then spends on proving the other sizes.
constexpr double kSpareWork = 8e6;
// A term with an F statistic above this is in nearly every good model.
constexpr double kClearSignal = 10;

class TermSearch {
 public:
  TermSearch(const Problem& problem, const Factor& factor, Records& records, Executor& executor)
      : problem_(problem), factor_(factor), records_(records), executor_(executor) {}

  void run() {
    Projection inner(factor_, problem_.terms, executor_);
    Indices free;
    for (int t = 0; t < length(problem_.terms); ++t) {
      if (problem_.terms[t].kept) {
        inner.add(t);
      } else {
        free.push_back(t);
      }
    }
    offer(inner);
    // A model that fits every row bounds nothing, and a choice of one column needs no bounds.
    if (problem_.x.cols() + 1 > factor_.observations || records_.max_size() <= inner.rank() + 1) {
      enumerate(inner, free, 0, records_.max_size());
      return;
    }
    branch(inner, inner.bound_with(free), free);
  }

 private:
  struct Option {
    int term;
    Projection::Change added;
    Projection::Change dropped;
  };

  void offer(const Projection& model) {
    records_.offer(model.rank(), model.rss(), [&] { return model.members(); });
  }

  void spend_passes(double passes) {
    records_.spend(passes * static_cast<double>(factor_.values.size() + 20 * problem_.x.cols()));
  }

  // Every way to add terms from free[first] on. Parents come before their children.
  void enumerate(const Projection& model, const Indices& free, Index first, int max_size) {
    spend_passes(1);
    std::optional<Projection> larger;
    for (Index i = first; i < length(free); ++i) {
      const int term = free[i];
      if (!model.can_add(term)) continue;
      const Projection::Change change = model.if_added(term);
      const int size = model.rank() + change.df;
      if (size > max_size || (change.df == 0 && problem_.terms[term].children.empty())) continue;
      records_.offer(size, change.rss, [&] {
        Indices terms = model.members();
        terms.push_back(term);
        return terms;
      });
      if (size == max_size || i + 1 == length(free)) continue;
      larger = model;
      larger->add(term);
      enumerate(*larger, free, i + 1, max_size);
    }
  }

  // Searches the models between `inner` and `outer`, which differ by the `free` terms.
  void branch(const Projection& inner, Projection outer, Indices free) {
    offer(inner);
    while (true) {
      spend_passes(4);
      const std::vector<Option> options = list_options(inner, outer, free);
      const std::optional<int> doubtful = find_nearly_aliased(outer, options);
      if (!doubtful) offer(outer);
      const int largest =
          doubtful ? largest_unbeaten_size(inner, outer) : largest_open_size(inner, outer, options);
      if (largest < 0) return;
      if (largest <= inner.rank() + 1) {
        enumerate(inner, free, 0, largest);
        return;
      }
      const std::optional<int> term = doubtful ? doubtful : choose_term(inner, outer, options);
      if (!term) {
        search_columns(inner, outer, free, problem_.terms, records_, executor_);
        return;
      }
      const Term& own = problem_.terms[*term];
      Projection larger = inner;
      Indices rest = free;
      for (const int t : take_from(rest, *term, own.parents)) larger.add(t);
      if (larger.rank() <= largest)
        branch(larger, doubtful ? larger.bound_with(rest) : outer, rest);
      for (const int t : take_from(free, *term, own.children)) outer.drop(t);
    }
  }

  // Removes a term and its relatives from `free`, and returns those that were there.
  static Indices take_from(Indices& free, int term, const Indices& relatives) {
    const auto stays = [&](int t) {
      return t != term && !std::binary_search(relatives.begin(), relatives.end(), t);
    };
    const auto end = std::stable_partition(free.begin(), free.end(), stays);
    Indices taken(end, free.end());
    free.erase(end, free.end());
    return taken;
  }

  // The free terms, cheapest to drop first. Those that add nothing to `inner` are dropped here.
  std::vector<Option> list_options(const Projection& inner, Projection& outer,
                                   Indices& free) const {
    std::vector<Option> options;
    for (const int t : std::exchange(free, {})) {
      const Projection::Change added = inner.if_added(t);
      if (added.df == 0 && outer.can_drop(t)) {
        outer.drop(t);
      } else {
        free.push_back(t);
        options.push_back({t, added, {}});
      }
    }
    for (Option& option : options) option.dropped = outer.if_dropped(option.term);
    std::stable_sort(options.begin(), options.end(), [](const Option& a, const Option& b) {
      return a.dropped.rss < b.dropped.rss;
    });
    return options;
  }

  static std::optional<int> find_nearly_aliased(const Projection& outer,
                                                const std::vector<Option>& options) {
    for (auto option = options.rbegin(); option != options.rend(); ++option) {
      if (outer.is_nearly_aliased(option->term)) return option->term;
    }
    return std::nullopt;
  }

  // The largest size whose record `outer` could beat, or -1.
  int largest_unbeaten_size(const Projection& inner, const Projection& outer) const {
    for (int size = std::min(outer.rank(), records_.max_size()); size > inner.rank(); --size) {
      if (outer.rss() < records_.ceiling(size)) return size;
    }
    return -1;
  }

  // The largest size at which a model here could still set a record, or -1. Whichever terms go,
  // the RSS is at least what the costliest of them would leave alone. A term takes between
  // `dropped.df` and `added.df` coefficients with it.
  int largest_open_size(const Projection& inner, const Projection& outer,
                        const std::vector<Option>& options) const {
    const int span = outer.rank() - inner.rank();
    std::vector<char> can_lose(span + 1);
    can_lose[0] = 1;
    int largest = -1;
    for (const Option& option : options) {
      for (int lost = span; lost > 0; --lost) {
        for (int df = std::max(option.dropped.df, 1);
             can_lose[lost] == 0 && df <= std::min(option.added.df, lost); ++df) {
          if (can_lose[lost - df] == 0) continue;
          can_lose[lost] = 1;
          const int size = outer.rank() - lost;
          if (lost < span && size <= records_.max_size() &&
              option.dropped.rss < records_.ceiling(size)) {
            largest = std::max(largest, size);
          }
        }
      }
    }
    return largest;
  }

  bool needs_care(const Projection& inner, const Projection& outer, const Option& option) const {
    const Indices& columns = problem_.terms[option.term].columns;
    if (columns.size() != 1 || option.dropped.df != 1 || !outer.can_drop(option.term)) return true;
    const double* residual = inner.residual(columns[0]);
    const double* dual = outer.dual(columns[0]);
    return dot(inner.residual_length(), residual, residual) * dot(outer.rank(), dual, dual) >
           kLargestInflation;
  }

  // The costliest term that needs care. Before a long run of those, clear signals are settled,
  // which closes the small sizes.
  std::optional<int> choose_term(const Projection& inner, const Projection& outer,
                                 const std::vector<Option>& options) const {
    std::optional<int> term;
    int count = 0;
    for (const Option& option : options) {
      if (!needs_care(inner, outer, option)) continue;
      term = option.term;
      ++count;
    }
    const Option& costliest = options.back();
    const double variance = outer.rss() / static_cast<double>(factor_.observations - outer.rank());
    const bool is_clear = costliest.dropped.rss - outer.rss() > kClearSignal * variance;
    return count > 4 && is_clear ? costliest.term : term;
  }

  const Problem& problem_;
  const Factor& factor_;
  Records& records_;
  Executor& executor_;
};

// Fits the record of each size, moving from one to the next.
Path fit_records(const Problem& problem, const Factor& factor, const Records& records,
                 Executor& executor) {
  Projection model(factor, problem.terms, executor);
  Path path;
  for (int size = 0; size <= records.max_size(); ++size) {
    if (!records.has(size)) continue;
    Indices wanted = records.terms(size);
    std::sort(wanted.begin(), wanted.end());
    for (const int t : Indices(model.members())) {
      if (!std::binary_search(wanted.begin(), wanted.end(), t)) model.drop(t);
    }
    for (const int t : wanted) {
      if (!model.has(t)) model.add(t);
    }
    // Which of some nearly aliased columns count depends on their order.
    if (model.rank() != size || model.rss() > (1 + 1e-8) * records.rss(size)) {
      model = Projection(factor, problem.terms, executor);
      for (const int t : records.terms(size)) model.add(t);
    }
    model.drop_redundant();
    if (path.empty() || model.rank() > path.back().size()) path.push_back(model.candidate());
  }
  if (path.empty()) {
    for (int t = 0; t < length(problem.terms); ++t) {
      if (problem.terms[t].kept) model.add(t);
    }
    path.push_back(model.candidate());
  }
  return path;
}

}  // namespace

Path find_best_subsets(const Problem& problem, const Factor& factor, Executor& executor) {
  const double rate = problem.penalty / static_cast<double>(factor.observations);
  Records records(problem.max_size, executor);
  TermSearch search(problem, factor, records, executor);
  records.restart(rate, problem.max_work);
  search.run();
  if (rate == 0) return fit_records(problem, factor, records, executor);
  try {
    records.restart(0, std::min(kSpareWork, problem.max_work - records.work_done()));
    search.run();
  } catch (const WorkLimit&) {
    Path path = fit_records(problem, factor, records, executor);
    for (Candidate& model : path) model.proven = false;
    const auto criterion = [rate](const Candidate& model) {
      return std::log(model.deviance) + rate * model.size();
    };
    std::min_element(path.begin(), path.end(), [&](const Candidate& a, const Candidate& b) {
      return criterion(a) < criterion(b);
    })->proven = true;
    return path;
  }
  return fit_records(problem, factor, records, executor);
}

}  // namespace honestfit::subset
