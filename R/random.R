# One seed is drawn from R's generator for each call that a user makes. Every task then gets its
# own seed from `derive_seed(seed, index)`, so that no result depends on what runs where.

# Calls `use(seed)`. If that fails, R's generator is left as it was.
with_new_seed <- function(use) {
  state <- globalenv()$.Random.seed
  on.exit(restore_generator(state))
  result <- use(sum(floor(stats::runif(2L) * 2^26) * c(2^26, 1)))
  on.exit()
  result
}

# Evaluates `expr` with R's generator on the stream of task `index`, then restores the generator.
with_stream <- function(seed, index, expr) {
  force(seed)
  state <- globalenv()$.Random.seed
  on.exit(restore_generator(state))
  set.seed(
    derive_seed(seed, index) %% .Machine$integer.max,
    kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection"
  )
  expr
}

restore_generator <- function(state) {
  rlang::env_poke(globalenv(), ".Random.seed", state %||% rlang::zap())
}

# The streams that hang from a fit's seed.
streams <- list(
  folds = 1L, learner = 2L, refit = 3L, importance = 4L, dependence = 5L, intervals = 6L
)
