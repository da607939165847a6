"""`select`."""

from collections.abc import Mapping, Sequence
from typing import Any

from lmpick.api.opening import with_options
from lmpick.arguments import Names, check_order, names
from lmpick.limits import fewer_sweeps
from lmpick.passes.dataset import Dataset, Factors
from lmpick.passes.options import ModelOptions
from lmpick.results.selection import Selection
from lmpick.search.options import SearchOptions, one_of, terms_by_name
from lmpick.selection.procedures import IMPLIED, PROCEDURES
from lmpick.sources.stores import one_call


def select(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    firth: bool = False,
    method: str = "best",
    criterion: str | float | None = None,
    curves: bool | None = None,
    clamp: bool | None = None,
    penalty: float | None = None,
    mixture: float | None = None,
    include: Names | None = None,
    groups: Mapping[str, Names] | None = None,
    needs: Mapping[str, Names] | None = None,
    start: str | None = None,
    max_size: int | None = None,
    top: int | None = None,
    each_size: bool = False,
    missing: str | None = None,
    time_limit: float | None = 60,
    p_enter: float | None = None,
    p_remove: float | None = None,
    folds: int | None = None,
    seed: int | None = None,
    weights: Any = None,
    subset: Any = None,
    rare: int | None = None,
    robust: str | None = None,
    lags: int | None = None,
    cluster: str | Sequence[str] | None = None,
    order: str | None = None,
    factors: Factors = None,
    label: str | None = None,
    executor: Any = None,
    threads: int | None = None,
) -> Selection:
    """Choose among the terms of `formula`, which is the largest model.

    Args:
        formula: the largest model, such as "mpg ~ .".
        data: as for `fit`.
        family: as for `fit`.
        firth: as for `fit`. The criterion ignores it, and the chosen model has it.
        method: "best" (exact), "forward", "backward", "stepwise" or "ranked" search among
            subsets. "lasso", "ridge" and "elastic_net" shrink the coefficients. "blend" is for
            prediction, and implies `curves=True` and `missing="fill"`.
        criterion: "bic", "ebic", "aic", "aicc", "cp", "adj_r2", "press", "r2", "p" (F or χ²
            tests), "cv" (cross-validation, by the one-standard-error rule), or a number, the
            penalty per coefficient. By default "bic"; but where the candidate columns exceed half
            the distinct rows, "ebic" with a `max_size` of n / log n.
            A penalty is by default that of the least cross-validated error, and takes only "cv".
        curves: whether each number may also enter as a curve, which needs its straight term.
        clamp: as for `fit`; by default on with curves.
        penalty: of "lasso", "ridge" and "elastic_net", as glmnet's lambda.
        mixture: the lasso's share of the penalty of "elastic_net"; by default 0.5.
        include: terms, or groups, that stay in every model. They are not penalised.
        groups: named sets of terms that enter and leave together.
        needs: terms that enter only with others, as in {"I(x^2)": "x"}.
        start: where a greedy search begins: a formula, or "full".
        max_size: the most coefficients, not counting the intercept.
        top: how many models to keep; by default 5, or a greedy search's whole path.
        each_size: keep `top` models, by default one, of every size.
        missing: "complete", the default, uses one fixed set of rows. "fill" is as for `fit`. With
            "regain" (backward by "p" only), rows return as their columns leave.
        time_limit: seconds for the search; None runs to the proof.
        p_enter: with the criterion "p", a term enters below this; by default 0.05.
        p_remove: with the criterion "p", a term leaves above this; by default 0.05.
        folds: of the criterion "cv", or of the choice of a penalty; by default 10.
        seed: of those folds; by default 0.
        weights: as for `fit`.
        subset: as for `fit`.
        rare: as for `fit`.
        robust: as for `fit`. The criterion ignores it, and the chosen model has it.
        lags: as for `fit`.
        cluster: as for `fit`. Folds and resamples then take whole clusters of the first.
        order: as for `fit`.
        factors: as for `fit`.
        label: as for `fit`.
        executor: as for `fit`.
        threads: as for `fit`.

    Examples:
        >>> import lmpick as lp
        >>> lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv", max_size=3).formula
        'hwy ~ drv + cyl'
    """
    check_order(formula, data)
    one_of("method", method, tuple(PROCEDURES))
    search = SearchOptions(
        method=method,
        criterion=criterion,
        include=names(include, "include"),
        groups=terms_by_name(groups, "groups", '{"road": ["fai", "pa", "ma"]}'),
        needs=terms_by_name(needs, "needs", '{"I(x^2)": "x"}'),
        start=start,
        max_size=max_size,
        top=top,
        each_size=each_size,
        time_limit=time_limit,
        p_enter=p_enter,
        p_remove=p_remove,
        folds=folds,
        seed=seed,
        curves=curves,
        penalty=penalty,
        mixture=mixture,
    )
    implied: dict[str, Any] = {"missing": "complete", "clamp": False} | IMPLIED.get(method, {})
    implied |= {} if curves is None else {"clamp": curves}
    options = ModelOptions(
        family=family,
        firth=firth,
        missing=implied["missing"] if missing is None else missing,
        clamp=implied["clamp"] if clamp is None else clamp,
        rare=rare,
        robust=robust,
        lags=lags,
        cluster=cluster,
        order=order,
    )
    run = PROCEDURES[method](search, options)
    with one_call():
        dataset = Dataset.of(data, factors=factors, label=label, executor=executor, threads=threads)
        with fewer_sweeps(len(dataset.source.names)):
            dataset, terms = with_options(dataset, options, weights, subset).expand(
                formula, search.named
            )
            return Selection(run(dataset, terms), dataset.pandas)
