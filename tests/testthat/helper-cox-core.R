# A model of the survival package, beside the same rows as the core takes them.
cox_case <- function(formula, data, ties = "efron", weights = NULL) {
  environment(formula) <- list2env(list(row_weights = weights), parent = asNamespace("survival"))
  peer <- survival::coxph(
    formula, data,
    weights = row_weights, ties = ties, robust = FALSE, x = TRUE, model = TRUE, # nolint
    control = survival::coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 50)
  )
  y <- unclass(peer$y)
  rows <- nrow(y)
  y <- cbind(if (ncol(y) == 2) -Inf, y, if (is.null(peer$strata)) 1 else as.integer(peer$strata))
  list(
    peer = peer, x = peer$x, link = unname(peer$linear.predictors),
    response = cox_response(y, ties, peer$weights, model.offset(peer$model) %||% numeric(rows))
  )
}

cox_response <- function(y, ties = "efron", weights = NULL, offset = numeric(nrow(y))) {
  list(
    family = "cox", y = unname(y), ties = ties, links = 1L,
    weights = unname(weights) %||% rep(1, nrow(y)), offset = offset
  )
}

# Ties, weights, offsets, strata and start-stop rows, on the survival package's own data.
cox_cases <- function() {
  lung <- na.omit(survival::lung[c("time", "status", "age", "sex", "ph.ecog", "wt.loss")])
  uneven <- function(data) 0.5 + seq_len(nrow(data)) %% 7 / 3
  unlist(recursive = FALSE, lapply(c("efron", "breslow"), function(ties) {
    list(
      cox_case(Surv(time, status) ~ age + sex + ph.ecog, lung, ties),
      cox_case(
        Surv(time %/% 60, status) ~ age + ph.ecog + offset(wt.loss / 50) + strata(sex), lung, ties,
        uneven(lung)
      ),
      cox_case(Surv(time, status) ~ trt + karno + celltype, survival::veteran, ties),
      cox_case(Surv(start, stop, event) ~ age + surgery + transplant, survival::heart, ties),
      cox_case(
        Surv(start, stop, event) ~ rx + number + size + strata(enum), survival::bladder2, ties,
        uneven(survival::bladder2)
      ),
      cox_case(
        Surv(tstart, tstop, status) ~ treat + age + height + strata(hos.cat), survival::cgd, ties
      )
    )
  }))
}

# Calls a kernel on the rows of a response.
on_rows <- function(kernel, response, link, ...) {
  kernel(response$y, response$weights, link, response$ties, ...)
}

cox_deviance <- function(response, links) {
  found <- on_rows(cox_log_likelihoods, response, links + response$offset)
  2 * (found$saturated - found$log_lik)
}

response_rows <- function(response, rows) {
  modifyList(response, list(
    y = response$y[rows, , drop = FALSE], weights = response$weights[rows],
    offset = response$offset[rows]
  ))
}

solve_cox <- function(x, response, threads = 1L) {
  solve_regression(list(x), seq_len(ncol(x)), response, FALSE, threads)
}

# Tied times, late entries, two strata, weights and an offset.
random_survival <- function(x, ties = "efron", late = TRUE) {
  n <- nrow(x)
  link <- as.vector(x[, 1:3] %*% c(0.8, -0.6, 0.4))
  time <- ceiling(20 * rexp(n, exp(link)))
  start <- if (late) ifelse(runif(n) < 0.4, floor(time * runif(n)), -Inf) else -Inf
  y <- cbind(start, time, rbinom(n, 1, 0.7), sample(2, n, TRUE))
  cox_response(y, ties, runif(n, 0.5, 2), rnorm(n, sd = 0.2))
}
