"""The view of a selection. It shows no p-value for the chosen model: the search spoiled them."""

import math

import polars as pl

from lmpick.errors import counted, listing
from lmpick.selection import tables
from lmpick.selection.result import Selection
from lmpick.show.document import Code, Element, Table, number, paragraph
from lmpick.show.views.base import view
from lmpick.show.views.fit import rows_used

CRITERION_NAMES = {
    "aic": "AIC",
    "bic": "BIC",
    "aicc": "AICc",
    "cp": "Cp",
    "adj_r2": "adjusted R²",
    "press": "PRESS",
    "cv": "cross-validation",
    "r2": "R²",
    "p": "partial F tests",
}
METHOD_NAMES = {
    "best": "Best subset",
    "forward": "Forward selection",
    "backward": "Backward elimination",
    "stepwise": "Stepwise selection",
    "ranked": "Elimination in the order of the full model's p-values,",
}
# The column of `.models` that holds each criterion; the others are in `score`.
OWN_COLUMN = {"aic": "aic", "bic": "bic", "cp": "cp", "adj_r2": "adj_r_squared", "r2": "r_squared"}
LONGEST_LISTING = 12  # terms; beyond, rivals are shown by how they differ from the choice


def criterion_name(criterion: str | float) -> str:
    if isinstance(criterion, str):
        return CRITERION_NAMES[criterion]
    return f"AIC with penalty {criterion:g}"


def verdict(selection: Selection) -> list[str]:
    """Sentences on how the model was chosen, how it scores, and whether that is proven."""
    outcome, recipe = selection._outcome, selection._plan.recipe
    name = criterion_name(recipe.criterion)
    chosen = tables.models(selection._plan, outcome, [outcome.chosen]).row(0, named=True)
    value = chosen[OWN_COLUMN.get(str(recipe.criterion), "score")]
    if recipe.criterion == "p":
        enter, remove = recipe.thresholds
        uses = [f"enter below p = {enter:g}"] * (recipe.method in ("forward", "stepwise"))
        uses += [f"leave above p = {remove:g}"] * (recipe.method != "forward")
        how = f"{name} ({', '.join(uses)})."
    elif outcome.curve is not None:
        least = outcome.curve.sort("rmse").row(0, named=True)
        how = (
            f"{name}: held-out RMSE {number(value)}. This is the smallest size within one "
            f"standard error of the least, {number(least['rmse'])} at size {least['size']}."
        )
        if recipe.method == "best" and not outcome.optimal:
            how += " Not proven: the time limit cut some searches short."
    else:
        digits = {"cp": 3, "r2": 4, "adj_r2": 4}.get(str(recipe.criterion), 2)
        shown = number(value) if name == "PRESS" or value is None else f"{value:.{digits}f}"
        label = name if isinstance(recipe.criterion, str) else "score"
        how = f"{name}: {label} {shown}{', proven optimal' * outcome.optimal}."
    lines = [f"{METHOD_NAMES[recipe.method]} by {how}"]
    if outcome.gap is not None and not outcome.optimal:
        doubt = f"Another model could be better by up to {number(outcome.gap)} in {name}."
        lines.append(
            f"Not proven: the search stopped at its time limit of {recipe.time_limit:g} s. "
            + (doubt if math.isfinite(outcome.gap) else "Some sizes have no model yet.")
        )
    lines.append(
        f"Size {chosen['size']}, R² {chosen['r_squared']:.4f}, adjusted R² "
        f"{chosen['adj_r_squared']:.4f}; {counted(len(selection.terms), 'term')} of "
        f"{len(selection._plan.design.spans):,}."
    )
    return lines


def constraints(selection: Selection) -> str:
    recipe, units = selection._plan.recipe, selection._plan.units
    parts = [f"Forced in: {listing((units.names[u] for u in sorted(units.forced)), 10)}."] * bool(
        units.forced
    )
    parts += [f"Group {name}: {listing(terms, 10)}." for name, terms in recipe.groups.items()]
    parts += [f"Size at most {recipe.max_size}."] * (recipe.max_size is not None)
    parts += ["Rows return as their columns leave."] * (recipe.missing == "regain")
    return " ".join(parts)


def _score_columns(selection: Selection) -> list[pl.Expr]:
    criterion = selection.criterion
    own = OWN_COLUMN.get(str(criterion))
    usual = [own, "r_squared"] if own else ["r_squared"]
    label = criterion if isinstance(criterion, str) else "score"
    extra = [] if own or criterion == "p" else [pl.col("score").alias(label)]
    return [pl.col("size"), *extra, *map(pl.col, dict.fromkeys(usual))]


def rivals(selection: Selection) -> Table:
    models = tables.models(selection._plan, selection._outcome)
    terms, chosen = models["terms"], selection.terms
    each_size = selection._plan.recipe.each_size
    caption = "The models kept, by size:" if each_size else "The choice and its closest rivals:"
    if len(chosen) > LONGEST_LISTING and not each_size:
        changes = [
            " ".join(
                [f"+ {t}" for t in own if t not in chosen]
                + [f"- {t}" for t in chosen if t not in own]
            )
            for own in terms.to_list()
        ]
        terms = pl.Series("terms", [change or "(the choice)" for change in changes])
    further = [name for name in ("adj_r_squared", "cp", "bic") if models[name].is_not_null().any()]
    further = [name for name in further if name != OWN_COLUMN.get(str(selection.criterion))]
    return Table(models.select(*_score_columns(selection), *further, terms), caption)


def curve(selection: Selection) -> list[Table]:
    errors = selection._outcome.curve
    if errors is None:
        return []
    shown = errors.select("size", "rmse", "rmse_se", "apparent_rmse", "chosen")
    return [Table(shown, "Held-out error by model size:")]


def moves(selection: Selection) -> Table:
    path = tables.path(selection._plan, selection._outcome)
    varying = ["n"] * (path["n"].n_unique() > 1)
    tests = ["df", "f", "p"] * (selection.criterion == "p")
    marked = ["chosen"] * (not path["chosen"][-1])
    columns = ["step", "action", "term", *varying, *_score_columns(selection), *tests, *marked]
    return Table(path.select(columns), "Moves:")


def estimates(selection: Selection) -> Table:
    """The chosen estimates beside the full model's, whose intervals the search has not touched."""
    chosen = selection.fit._model.coefficients(0.95).select("term", chosen="estimate")
    if not selection._has_full:
        caption = "Estimates (the full model has too few rows to be fitted):"
        return Table(chosen, caption, null="NA")
    full = selection.full._model.coefficients(0.95)
    # Two coefficients can share a name, so they are matched by their columns.
    keys = [
        [*[()] * d.model.intercept, *d.keys]
        for d in (selection.fit._model.design, selection.full._model.design)
    ]
    place = {key: index for index, key in enumerate(keys[1])}
    beside = full.select(
        pl.all().gather(pl.Series([place.get(key) for key in keys[0]], dtype=pl.Int64))
    )
    frame = chosen.hstack(beside.select(pl.col("estimate").alias("full"), "conf_low", "conf_high"))
    return Table(
        frame, "Chosen estimates, beside the full model's with its 95% intervals:", null="NA"
    )


@view.register
def _(selection: Selection) -> list[Element]:
    greedy, model = selection.method != "best", selection.fit._model
    listed = not greedy or selection._plan.recipe.each_size
    return [
        Code(selection.formula),
        paragraph(
            *verdict(selection),
            constraints(selection),
            *rows_used(model.account, model.design.weights),
            *selection._dataset.notes,
            "The fit is exact, which ends the search." * model.exact,
        ),
        *([moves(selection)] if greedy else []),
        *([rivals(selection)] if listed else []),
        *curve(selection),
        estimates(selection),
        paragraph(
            "The search makes this model's R² and p-values too good. validate() gives its honest "
            "error, and infer() valid intervals (--validate, --infer)."
        ),
    ]
