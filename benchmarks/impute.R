# missForest, or draws from mice's cart. Arguments: a folder with holed.csv, then the method and the number of tables.
# Columns whose names start with "label" are factors. It writes the filled tables one under another, and the CPU seconds.
arguments <- commandArgs(TRUE)
suppressMessages(if (arguments[2] == "missForest") library(missForest) else library(mice))
set.seed(1)
holed <- read.csv(file.path(arguments[1], "holed.csv"), blank.lines.skip = FALSE)
for (name in names(holed)) holed[[name]] <- (if (startsWith(name, "label")) factor else as.numeric)(holed[[name]])
spent <- system.time(filled <- if (arguments[2] == "missForest") {
  missForest(holed, num.threads = 1)$ximp
} else {
  drawn <- mice(holed, m = as.integer(arguments[3]), method = "cart", printFlag = FALSE,
                remove.collinear = FALSE, remove.constant = FALSE)
  complete(drawn, "long")[names(holed)]
})
write.csv(filled, file.path(arguments[1], "filled.csv"), row.names = FALSE)
cat(spent[["user.self"]] + spent[["sys.self"]], file = file.path(arguments[1], "seconds"))
