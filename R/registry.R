# The package's families, metrics, learners and stores, by the names that recipes hold.

.onLoad <- function(libname, pkgname) {
  the$metrics <- metric_table()
  # An outcome gets the first family that claims it.
  the$families <- list(
    gaussian = family_gaussian(), binomial = family_binomial(), multinomial = family_multinomial(),
    poisson = family_poisson(), cox = family_cox("efron"), cox_breslow = family_cox("breslow"),
    binomial_counts = family_shares()
  )
  the$learners <- list(
    linear = learner_linear(), penalized = learner_penalized(), stepwise = learner_stepwise(),
    subset = learner_subset(), knn = learner_knn(), tree = learner_tree(), forest = learner_forest()
  )
  the$stores <- list(rows = store_rows(), chunks = store_chunks())
  register_with_parsnip()
  register_with_marginaleffects()
}
