# Usage: Rscript logspline.R DIRECTORY COUNT LOWER UPPER, with NA for an open side.
# For each i below COUNT, reads the doubles in i.x and i.points, and writes i.density or i.error.
library(logspline)

args <- commandArgs(trailingOnly = TRUE)
setwd(args[1])
bounds <- Filter(Negate(is.na), list(lbound = as.numeric(args[3]), ubound = as.numeric(args[4])))
read_doubles <- function(path) readBin(path, "double", file.size(path) / 8)

# Far to the right, dlogspline's cubic terms cancel so badly that it can overflow. The log-density
# is linear past the last knot, so continue that line beyond the knots and the data.
stable_density <- function(points, fit, x) {
  end <- max(x, fit$knots, bounds$ubound)
  slope <- fit$coef.pol[2] + 3 * sum(fit$coef.kts * (end - fit$knots)^2)
  tail <- if (is.null(bounds$ubound)) dlogspline(end, fit) * exp(slope * (points - end)) else 0
  ifelse(points <= end, dlogspline(points, fit), tail)
}

for (i in seq_len(as.integer(args[2])) - 1) {
  path <- function(suffix) paste0(i, ".", suffix)
  tryCatch({
    x <- read_doubles(path("x"))
    fit <- do.call(logspline, c(list(x), bounds))
    writeBin(stable_density(read_doubles(path("points")), fit, x), path("density"))
  }, error = function(error) writeLines(conditionMessage(error), path("error")))
}
