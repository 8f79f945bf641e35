# Usage: Rscript oldlogspline.R DIRECTORY COUNT.
# For each i below COUNT, reads the doubles in i.exact, i.right and i.points, and writes the
# density at those points to i.density. A failed fit writes nothing.
library(logspline)

args <- commandArgs(trailingOnly = TRUE)
setwd(args[1])
for (i in seq_len(as.integer(args[2])) - 1) {
  read_doubles <- function(suffix) {
    path <- paste0(i, ".", suffix)
    readBin(path, "double", file.size(path) / 8)
  }
  try({
    fit <- oldlogspline(read_doubles("exact"), right = read_doubles("right"), lbound = 0)
    writeBin(doldlogspline(read_doubles("points"), fit), paste0(i, ".density"))
  })
}
