# softImpute, tracing its objective. Arguments: a folder of binary columns, then lambda, rank.max and type.
suppressMessages(library(softImpute))
set.seed(1)
arguments <- commandArgs(TRUE)
column <- function(name, type, size) {
  path <- file.path(arguments[1], name)
  readBin(path, type, file.size(path) / size, size)
}
x <- Incomplete(column("row", "integer", 4) + 1, column("col", "integer", 4) + 1, column("value", "double", 8))
cat("start\n")
fit <- softImpute(x, lambda = as.numeric(arguments[2]), rank.max = as.integer(arguments[3]), type = arguments[4],
                  thresh = if (arguments[4] == "svd") 1e-6 else 1e-12, maxit = 5000, trace.it = TRUE)
