"""`fit` and `load`."""

from collections.abc import Sequence
from typing import Any

from lmpick.api.opening import with_options
from lmpick.arguments import check_order
from lmpick.errors import OptionError
from lmpick.files import PathLike
from lmpick.model import saved
from lmpick.model.fitting import estimate_terms
from lmpick.passes.dataset import Dataset, Factors
from lmpick.passes.options import ModelOptions
from lmpick.results.fit import Fit
from lmpick.results.penalised import fit_of
from lmpick.sources.stores import one_call


def fit(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    firth: bool = False,
    weights: Any = None,
    subset: Any = None,
    missing: str = "complete",
    rare: int | None = None,
    clamp: bool = False,
    robust: str | None = None,
    lags: int | None = None,
    cluster: str | Sequence[str] | None = None,
    order: str | None = None,
    factors: Factors = None,
    label: str | None = None,
    executor: Any = None,
    threads: int | None = None,
) -> Fit:
    """Fit a linear, logistic or count model, as R's `lm`, `glm` and `MASS::glm.nb` do.

    Args:
        formula: an R formula, such as "mpg ~ wt + factor(cyl)". Factors after a bar, as in
            "y ~ x | firm + year", are absorbed as fixed effects.
        data: a path, a glob, a pandas, polars or Arrow frame, a dict of arrays, or `lp.scan(...)`.
        family: "gaussian" (least squares), "binomial" (logistic), "poisson" or "negative_binomial".
            By default the first; but a response of two levels, or `cbind(successes, failures)`,
            is binomial. The second level is the event.
        firth: for the binomial family, Firth's correction. It keeps every estimate finite.
        weights: inversely proportional to each row's error variance: a column, an expression such
            as "1/x", or an array. For a proportion they are its numbers of trials.
        subset: the rows to use: an expression such as "age > 30", or a boolean mask.
        missing: "complete" leaves out the rows with missing values. With "fill", those of a
            numeric predictor take its median, and those of a factor are the level "(missing)".
        rare: levels with fewer rows are pooled as "(other)", which also takes unseen levels.
        clamp: hold each number of a new row within the range that these rows have.
        robust: errors for unequal variance, "HC0" to "HC3", or "HAC" for serial correlation too.
            Every test and interval of the fit then uses them.
        lags: of "HAC"; by default they are chosen after prewhitening, as in R's sandwich.
        cluster: a column within whose values the errors may be correlated, such as a school;
            or two, such as ["firm", "year"].
        order: the column that puts the rows in time order; by default their own order.
        factors: columns to treat as factors, or those names mapped to levels, baseline first.
        label: a column that names the rows.
        executor: a Dask `Client` or a `concurrent.futures.Executor` to read the parts on.
        threads: how many cores to use; by default all.

    Examples:
        >>> import lmpick as lp
        >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
        >>> fit.terms
        ['displ', 'drv']
    """
    check_order(formula, data)
    if missing not in ("complete", "fill"):
        raise OptionError(
            f"missing cannot be {missing!r} in a fit. The choices are complete and fill."
        )
    options = ModelOptions(
        family=family,
        firth=firth,
        missing=missing,
        rare=rare,
        clamp=clamp,
        robust=robust,
        lags=lags,
        cluster=cluster,
        order=order,
    )
    with one_call():
        dataset = Dataset.of(data, factors=factors, label=label, executor=executor, threads=threads)
        dataset, terms = with_options(dataset, options, weights, subset).expand(formula)
        return Fit(estimate_terms(dataset, terms))


def load(path: PathLike) -> Fit:
    """Open a saved model, of this or any earlier release.

    Args:
        path: a file that `Fit.save` wrote.

    Examples:
        >>> lp.fit("hwy ~ displ", "examples/mpg.csv").save("model.json")
        >>> lp.load("model.json").formula
        'hwy ~ displ'
    """
    return fit_of(saved.load(path))
