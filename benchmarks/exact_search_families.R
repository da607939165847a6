# BranchGLM on one problem. Prints its CPU seconds and the AIC or BIC of its best model.
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1], stringsAsFactors = TRUE, check.names = FALSE)
table$response <- as.numeric(eval(str2lang(arguments[2])[[2]], table))
formula <- update(as.formula(arguments[2]), response ~ .)
family <- arguments[3]
table <- droplevels(na.omit(table[all.vars(formula)]))
types <- c(
  forward = "branch and bound", backward = "backward branch and bound",
  switch = "switch branch and bound"
)
suppressMessages(library(BranchGLM))
used <- system.time(
  found <- VariableSelection(
    formula,
    data = table, family = family, link = if (family == "binomial") "logit" else "log",
    metric = toupper(arguments[4]), type = types[[arguments[5]]],
    showprogress = FALSE
  )
)
cat(used[["user.self"]] + used[["sys.self"]], format(min(found$bestmetrics), digits = 12))
