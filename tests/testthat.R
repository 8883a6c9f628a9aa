library(testthat)
library(honestfit)

test_check("honestfit")
