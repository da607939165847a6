"""The view of a validation."""

from typing import Any

import polars as pl

from lmpick.errors import counted, listing, quoted
from lmpick.formula.syntax import names_in, spell
from lmpick.show.document import Element, TableView, figure, paragraph, title
from lmpick.show.views.base import view
from lmpick.show.views.resampling import unproven_note
from lmpick.validation.held_out import HeldOut

FLATTERED = (
    "A search chose these terms on the same rows, so the held-out errors are too small. "
    "The selection's own validate() repeats the search."
)


@view.register
def validation_view(validation: HeldOut, advising: bool = True) -> list[Element]:
    """Unless `advising`, it names no option of `validate`."""
    rows, family = validation.table.to_dicts(), validation.scheme.sample.family
    lines = [
        {
            "measure": title(name) if row is rows[0] else "",
            "model": row["model"],
            "held out": figure(name, row[name]),
            "std_error": figure(name, row[f"{name}_se"]),
            "apparent": figure(name, row[f"apparent_{name}"]),
        }
        for name in (measure.name for measure in family.measures)
        for row in rows
    ]
    too_few = validation.procedure.searches and validation.losses[1] is None
    return [
        paragraph(
            scheme_note(validation, advising),
            correlation_note(validation, advising),
            _units(validation),
        ),
        TableView(pl.DataFrame(lines), figures=("held out", "std_error", "apparent")),
        paragraph(
            # Absorbed effects would set the slope, however badly the terms predict.
            ""
            if validation.scheme.sample.design.formula.absorbed
            else _calibration(rows[0], family.calibration.name),
            _choices(validation),
            FLATTERED if validation.flattered else "",
            "The full model has too few training rows to be fitted." if too_few else "",
            _unseen(validation),
            _impossible(validation.impossible_rows),
            unproven_note(validation.unproven, len(validation.by_fold)),
        ),
    ]


def _impossible(count: int) -> str:
    if not count:
        return ""
    return (
        f"{counted(count, 'held-out row')} had a response that its model ruled out, as happens "
        "under separation. Each is scored as if its chance were 1e-15."
    )


def _calibration(row: dict[str, Any], name: str) -> str:
    if (slope := row[name]) is None:
        return ""
    # A line through two rows leaves an error of zero, which says nothing.
    error = row[f"{name}_se"]
    std_error = f" (standard error {error:.2f})" if error is not None and error > 1e-9 else ""
    return (
        f"The calibration slope is {slope:z.2f}{std_error}. It should be near 1; below that, the "
        "predictions are too extreme."
    )


def by_size_view(validation: HeldOut) -> list[Element]:
    curve, loss = validation.curve, validation.scheme.sample.family.measures[0].name
    shown = curve.table.select(pl.first(), loss, f"{loss}_se", "r_squared", f"apparent_{loss}")
    return [
        TableView(
            shown, f"Held-out error by {curve.path.labels.name}:".replace("size", "model size")
        ),
        paragraph(unproven_note(curve.unproven, len(validation.by_fold) + 1)),
    ]


def scheme_note(validation: HeldOut, advising: bool = True) -> str:
    """Which rows were held out."""
    split, rows = validation.scheme.split, counted(validation.tested_rows, "row")
    repeated = (
        "the whole search repeated" if validation.procedure.searches else "these terms refitted"
    )
    if (test := validation.scheme.test) is not None:
        skipped = test.row_counts.read - test.row_counts.used
        outside = ", or lay outside the subset" * bool(test.row_counts.outside)
        left = (
            f" {counted(skipped, 'row')} had a missing value or weight 0{outside}."
            if skipped
            else ""
        )
        return f"Validation on {rows} of separate test data.{left}"
    if validation.order is not None:
        last = f"Validation on the last {rows} by {validation.order}"
        cluster, mixed = validation.scheme.sample.options.first_cluster, ""
        if advising and cluster not in (None, validation.order):
            mixed = f' For the error on a new {cluster}, pass by="{cluster}" (--by).'
        if split.folds == 1:
            return f"{last}, with {repeated} on those before.{mixed}"
        return (
            f"{last}, in {split.folds:,} blocks. Each is predicted with {repeated} "
            f"on all the rows before it. Further ahead, errors may be larger.{mixed}"
        )
    times = f", {split.repeats} times over" if split.repeats > 1 else ""
    by = "" if validation.by is None else f" The rows of each {validation.by} stayed together."
    sample = validation.scheme.sample
    cluster = sample.options.first_cluster
    if advising and not by and sample.design.formula.absorbed and cluster:
        by = f' For the error on a new {cluster}, pass by="{cluster}" (--by).'
    if split.folds == 1:
        return f"Validation on {rows} held out{times}, with {repeated} on the rest.{by}"
    return (
        f"{split.folds}-fold cross-validation of {rows}{times}, with {repeated} in each fold.{by}"
    )


def correlation_note(validation: HeldOut, advising: bool = True) -> str:
    """Why the future was held out, or that it perhaps should be. Empty for independent rows."""
    if (found := validation.correlation) is None:
        return ""
    date, size = found.test.order, f"(r = {found.test.correlation:.2f})"
    if date is None:
        advice = (
            " If the rows are in time order, name the column of times with order= (--order); if "
            "they come in groups, name that column with by= (--by)."
        )
        alike = f"The residuals of neighbouring rows are correlated {size}"
        return f"{alike}, so random folds may flatter.{advice * advising}"
    reason = f"The residuals are correlated in the order of {date} {size}"
    if validation.order is not None:
        anyway = " To have them anyway, pass order=False (--random-folds)." * advising
        return f"{reason}, so the future was held out: random folds would flatter.{anyway}"
    if not advising:
        return f"{reason}, so these folds may flatter a forecast."
    once = " with repeats=1" if validation.scheme.split.repeats > 1 else ""
    untimed = f" fill its {counted(found.untimed, 'missing value')} and" if found.untimed else ""
    return (
        f"{reason}, so these folds may flatter a forecast. To hold out the future,{untimed} pass "
        f"order={quoted(date)} (--order){once}."
    )


def _units(validation: HeldOut) -> str:
    if not validation.scheme.response_scale:
        return ""
    design = validation.scheme.sample.design
    response = design.formula.response
    column = next(name for name in names_in(response) if name in design.schema.columns)
    if spell(response).strip("`") == column:
        return ""
    return f"Errors are in the units of {column}, not of {spell(response)}."


def _choices(validation: HeldOut) -> str:
    fold_terms = validation.by_fold["terms"].to_list()
    if validation.scheme.test is not None or not validation.procedure.searches:
        return ""
    if len(fold_terms) == 1:
        return f"The training rows chose {' + '.join(fold_terms[0]) or 'no term'}."
    same, design = fold_terms.count(validation.terms), validation.scheme.sample.design
    if design.penalised and same == len(fold_terms) and len(validation.terms) == len(design.spans):
        return ""  # nothing was chosen
    return f"{same:,} of {len(fold_terms):,} searches chose the same terms as all the rows."


def _unseen(validation: HeldOut) -> str:
    if not validation.unseen_rows:
        return ""
    fate = "Each is scored, with a prediction that rests on the other terms."
    return (
        f"{counted(validation.unseen_rows, 'held-out row')} had a level of "
        f"{listing(validation.unseen_terms)} that the training rows cannot estimate. "
        f"{'Such rows are not scored.' if validation.scheme.skips_unseen else fate}"
    )
