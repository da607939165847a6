# One timed search by a peer, for exact_search.py.
#
#   Rscript exact_search_peer.R JOB FILE COLUMNS
#
# FILE holds doubles, column by column, with the response last. JOB is bic, aic, all, step or
# forward; "name" prints the exact peer. The output is the seconds taken, then the RSS of each model.

arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
peer <- if (requireNamespace("lmSubsets", quietly = TRUE)) "lmSubsets" else "leaps"
library(leaps)
library(peer, character.only = TRUE)
if (job == "name") {
  cat(peer, format(packageVersion(peer)))
  quit()
}

values <- readBin(arguments[2], "double", file.size(arguments[2]) / 8)
table <- matrix(values, ncol = as.integer(arguments[3]))
n <- nrow(table)
p <- ncol(table) - 1
x <- table[, 1:p]
y <- table[, p + 1]
colnames(x) <- paste0("x", 1:p)
frame <- data.frame(x, y = y)
penalty <- if (job == "aic") 2 else log(n)

best_of <- function(rss) rss[which.min(n * log(rss) + penalty * seq_along(rss))]

by_leaps <- function(method) {
  summary(regsubsets(x, y, nvmax = p, method = method, really.big = TRUE))$rss
}

search <- function() {
  if (job == "step") {
    deviance(step(lm(y ~ 1, frame), reformulate(colnames(x)), k = penalty, trace = 0))
  } else if (job == "forward") {
    best_of(by_leaps("forward"))
  } else if (peer == "leaps") {
    if (job == "all") by_leaps("exhaustive") else best_of(by_leaps("exhaustive"))
  } else if (job == "all") {
    deviance(lmSubsets(y ~ ., frame), size = 1 + 1:p)
  } else {
    deviance(lmSelect(y ~ ., frame, penalty = penalty))
  }
}

seconds <- system.time(rss <- search())[["elapsed"]]
if (seconds < 2) {
  seconds <- median(c(seconds, replicate(4, system.time(search())[["elapsed"]])))
}
cat(sprintf("%.17g", c(seconds, rss)))
