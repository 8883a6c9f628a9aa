frame <- na.omit(chunk_frame())
parts <- in_chunks(frame)$sources
with_part <- function(at, change) {
  parts[[at]] <- change(parts[[at]])
  chunks(stats::setNames(parts, paste0("{part}", seq_along(parts), ".csv")), identity)
}

test_that("a chunk that cannot be read, or lacks or retypes a column, is named", {
  # The first formula needs no survey, and the second does.
  for (formula in c(y ~ a + b, y ~ a + b + g)) {
    lacking <- with_part(3, function(part) part[names(part) != "b"])
    expect_error(fit_lasso(formula, lacking), "Chunk 3 \\(\\{part\\}3.csv\\).*lacks the column b")
    retyped <- with_part(4, function(part) transform(part, b = as.character(b)))
    expect_error(fit_lasso(formula, retyped), "Chunk 4.*b is categorical here, but numeric")
    retyped <- with_part(2, function(part) transform(part, y = y > 0))
    expect_error(fit_lasso(formula, retyped), "Chunk 2.*y is logical here")
    infinite <- with_part(2, function(part) transform(part, a = replace(a, 1, Inf)))
    expect_error(fit_lasso(formula, infinite), "Chunk 2.*infinite values.* a")
    failing <- chunks(1:3, function(k) if (k == 2) stop("disk {gone}") else frame)
    expect_error(fit_lasso(formula, failing), "Chunk 2 \\(2\\) cannot be read.*disk \\{gone\\}")
  }
  expect_error(fit_lasso(y ~ a, chunks(1:2, identity)), "must return a data frame")
  expect_error(fit_lasso(y ~ a, chunks(1:2, function(k) frame[0, ])), "every chunk is empty")
  expect_error(chunks(frame, identity), "sources")
  expect_error(chunks(character(), identity), "empty")
  expect_error(chunks(1:3, "read.csv"), "read")
})

test_that("chunks that change between passes are an error", {
  shuffled <- local({
    calls <- new.env()
    chunks(1:2, function(k) {
      assign("count", sum(get0("count", calls), 1), calls)
      if (get("count", calls) > 3) frame[rev(seq_len(nrow(frame))), ] else frame
    })
  })
  expect_error(fit_lasso(y ~ a + g, shuffled), "Chunk 2.*not those that it had")
})

test_that("empty, blank and unusable chunks are passed over", {
  blank <- transform(parts[[2]], a = NA, g = NA)
  messy <- c(
    list(NULL, frame[0, 1:2], blank, transform(blank, y = NA), transform(parts[[1]], w = 0)),
    parts[1:2], list(data.frame(), blank[1:3, ]), lapply(parts[3:4], rev)
  )
  for (formula in c(y ~ a + b, y ~ a + g + poly(b, 2))) {
    expect_message(
      fit <- fit_linear(formula, chunks(messy, identity), weights = w),
      sprintf("Dropped %d of", 2 * nrow(blank) + 3)
    )
    expect_equal(tidy(fit), tidy(fit_linear(formula, frame, weights = w)))
  }
  expect_error(fit_linear(y ~ a, chunks(messy, identity), na = "fail"), "missing values in a")
  expect_error(fit_linear(y ~ a, chunks(list(blank, blank), identity)), "would drop")
})

test_that("a column may be stored in another way in each chunk", {
  skip_if_not_installed("data.table")
  skip_if_not_installed("bit64")
  stored <- list(
    transform(parts[[1]], g = factor(g), count = as.double(count)),
    data.table::as.data.table(transform(parts[[2]], g = paste0(" ", g), id = as.double(id))),
    as.list(transform(parts[[3]], id = bit64::as.integer64(id))), parts[[4]]
  )
  fits <- lapply(list(chunks = chunks(stored, identity), memory = frame), function(data) {
    fit_linear(y ~ g + count, data, groups = id)
  })
  expect_same(fits, tidy)
})

test_that("levels keep their order and their contrasts, over many chunks", {
  frame$g <- factor(frame$g, c("r", "unused", "last", "p", "q"))
  frame$size <- factor(frame$id %% 3 * 5)
  contrasts(frame$size) <- contr.sum(3)
  frame$day <- as.Date("2020-01-01") + frame$id
  formula <- y ~ g + size + day + factor(id %/% 3) + cut(b, c(0, 2, 5, 9, 20)) + as.integer(g):a
  expect_equal(coef(fit_linear(formula, in_chunks(frame, 150))), coef(fit_linear(formula, frame)))
})

test_that("a term that needs all rows is learned exactly, or refused with the way out", {
  sorted <- frame[order(frame$id %/% 10), ]
  sorted$block <- sorted$id %/% 10
  data <- chunks(split(sorted, sorted$block), identity)
  exact <- y ~ poly(b, 5) + scale(a) + poly(block, 2) + poly(c, 2, raw = TRUE) +
    splines::ns(d, knots = 0, Boundary.knots = c(-2, 2))
  fits <- list(chunks = fit_linear(exact, data), memory = fit_linear(exact, sorted))
  expect_same(fits, coef)
  refused <- c(
    y ~ splines::ns(b, 3), y ~ splines::bs(b, knots = 5), y ~ cut(b, 3), y ~ I(b - mean(b)),
    y ~ I(block - mean(block)), y ~ rank(a), y ~ as.integer(factor(g)), scale(y) ~ a,
    y ~ poly(a, b, degree = 2), y ~ log(scale(b) + 9), y ~ a + offset(b / max(b))
  )
  for (formula in refused) expect_error(fit_linear(formula, data), "all the rows at once.*knots")
  expect_error(fit_linear(y ~ a, data, weights = w / sum(w)), "all the rows at once")
})

test_that("what needs the rows is refused before any is read, or after one chunk", {
  unread <- chunks(1:2, function(k) stop("read"))
  expect_error(fit_forest(y ~ ., unread), "needs all the rows at once.*sample")
  expect_error(fit_knn(y ~ ., unread), "needs all the rows at once")
  expect_error(fit_lasso(unread, "y"), "cannot be `chunks")
  for (folds in list("loo", cv_folds(5, 2), cv_folds(strata = g), cv_time(b, 3))) {
    expect_error(fit_lasso(y ~ a, unread, folds = folds), "must be a count")
  }
  once <- chunks(1:2, function(k) if (k == 1) frame else stop("read"))
  expect_error(fit_lasso(event ~ a, once), "cannot take the \"binomial\" family")
  expect_error(fit_linear(g ~ a, once), "cannot take the \"multinomial\" family")
  expect_error(fit_lasso(y ~ a, once, na = "impute"), "Fill the gaps in `read`")
  expect_error(fit_lasso(y ~ a, once, metric = "mae"), "need the rows")
  expect_error(fit_lasso(y ~ a, once, weights = frame$w), "must come from columns")
  expect_error(fit_lasso(y ~ a + b, once, keep = "z"), "z")
  wide <- chunks(1:2, function(k) if (k == 1) as.data.frame(diag(2002)[1:20, ]) else stop("read"))
  expect_error(fit_lasso(V1 ~ ., wide), "chunks allow 2000")
  named <- transform(frame, name = paste0("n", seq_along(y)), X = seq_along(y))
  expect_error(fit_lasso(y ~ a + name, in_chunks(named)), "looks like an id")
  expect_error(fit_lasso(y ~ . - name, in_chunks(named)), "X looks like an id")
})
