"""What to say of a function that formulas lack. A near spelling seldom has a near meaning."""

from collections.abc import Collection

from lmpick.errors import listing

_REMEDIES = {
    "lag lead shift diff embed L d cumsum cumprod cummax cummin rollmean rank rev sort": (
        "It depends on other rows, so make that column in the data first."
    ),
    "s te ti gam lo loess smooth rcs pspline": "For a smooth curve, write ns(x, df = 4).",
    "cbind mvbind": "Fit one response at a time, and join predictors with '+'.",
    "Error strata": "For grouped rows, add factor(group), or pass cluster= (--cluster).",
    "i": "For a level for each value, write factor(x); for a slope in each, factor(x):z.",
    "Surv": "Censored responses are beyond least squares.",
    "lg": "Did you mean 'log'? That is the natural logarithm; there are also log10 and log2.",
    "ln": "The natural logarithm is log(x).",
    "pow power sq square": "For a power, write I(x^2).",
    "logit": "The logit is qlogis(x).",
    "center centre": "To centre a column, write scale(x, scale = FALSE).",
    "standardize standardise zscore": "To standardise a column, write scale(x).",
    "as.character category categorical": "For levels, write factor(x).",
    "paste paste0": "To cross two factors, write interaction(a, b).",
    "if_else case_when": "Write ifelse(test, yes, no), nested if need be.",
    "logistic expit invlogit": "The inverse of the logit is plogis(x).",
    "cr": "For a natural cubic spline, write ns(x, df = 4).",
    "ntile qcut cut_number cut2": (
        "For groups of equal size, write cut(x, quantile(x, 0:4/4), include.lowest = TRUE)."
    ),
    "var": "The variance is sd(x)^2.",
    "std stdev": "The standard deviation is sd(x).",
    "wday weekday dayofweek": "weekdays(x) gives the day's name, as a factor.",
    "months": "For a level for each month, write factor(month(x)).",
    "arcsin arcsinh arccos arctan": "R's names are asin, asinh, acos and atan.",
    "fct_relevel": 'For another baseline, write relevel(x, ref = "level").',
    "Q": "A name with spaces or symbols goes between back-ticks.",
    "c": "It only lists values inside another call. Join terms with '+'.",
}
REMEDIES = {name: remedy for names, remedy in _REMEDIES.items() for name in names.split()}


def unknown_function(name: str, known: Collection[str]) -> str:
    alike = [other for other in known if _letters(other) == _letters(name)]
    if name in REMEDIES:
        remedy = REMEDIES[name]
    elif alike:
        remedy = f"Did you mean '{alike[0]}'?"
    else:
        usable = listing(sorted(known, key=str.casefold), len(known))
        remedy = f"Make that column in the data first, or use one of {usable}."
    return f"There is no function '{name}'. {remedy}"


def _letters(name: str) -> str:
    """Equal for names that differ in case and punctuation, or if long, by swapped letters."""
    letters = [letter for letter in name.casefold() if letter.isalnum()]
    return "".join(sorted(letters) if len(letters) > 3 else letters)
