# LIBMF through recosystem. Arguments: a folder of binary columns, then dim, l2, lrate, niter and threads.
library(recosystem)
set.seed(1) # unseeded, recosystem starts all components equal and they never part
arguments <- commandArgs(TRUE)
setting <- as.numeric(arguments[-1])
column <- function(name, type, size) {
  path <- file.path(arguments[1], name)
  readBin(path, type, file.size(path) / size, size)
}
status <- function(key) as.numeric(gsub("\\D", "", grep(key, readLines("/proc/self/status"), value = TRUE))) * 1024
train <- data_memory(column("train.row", "integer", 4), column("train.col", "integer", 4), column("train.value", "double", 8))
test <- data_memory(column("test.row", "integer", 4), column("test.col", "integer", 4))
model <- Reco()
before <- status("VmRSS")
seconds <- system.time(model$train(train, opts = list(
  dim = setting[1], costp_l1 = 0, costq_l1 = 0, costp_l2 = setting[2], costq_l2 = setting[2],
  lrate = setting[3], niter = setting[4], nthread = setting[5], verbose = FALSE
)), gcFirst = FALSE)[["elapsed"]]
writeBin(c(seconds, status("VmHWM") - before, model$predict(test, out_memory())), file.path(arguments[1], "result"))
