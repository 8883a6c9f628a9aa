#include "core/subset/problem.h"

#include <unordered_map>

namespace honestfit::subset {
namespace {

void link_parents(const std::vector<Indices>& variables, Terms& terms) {
  const auto is_interaction = [](const Indices& term) { return term.size() > 1; };
  if (std::none_of(variables.begin(), variables.end(), is_interaction)) return;
  std::unordered_map<int, Indices> by_first_variable;
  for (int t = 0; t < length(terms); ++t) by_first_variable[variables[t].at(0)].push_back(t);
  for (int child = 0; child < length(terms); ++child) {
    const Indices& whole = variables[child];
    for (const int variable : whole) {
      for (const int parent : by_first_variable[variable]) {
        const Indices& part = variables[parent];
        if (part.size() < whole.size() &&
            std::includes(whole.begin(), whole.end(), part.begin(), part.end())) {
          terms[child].parents.push_back(parent);
          terms[parent].children.push_back(child);
        }
      }
    }
    std::sort(terms[child].parents.begin(), terms[child].parents.end());
  }
}

}  // namespace

Terms make_terms(const std::vector<Indices>& variables, const Indices& assign,
                 const Indices& keep) {
  Terms terms(variables.size());
  for (int j = 0; j < length(assign); ++j) terms.at(assign[j]).columns.push_back(j);
  link_parents(variables, terms);
  for (const int t : keep) {
    terms.at(t).kept = true;
    for (const int parent : terms[t].parents) terms[parent].kept = true;
  }
  return terms;
}

}  // namespace honestfit::subset
