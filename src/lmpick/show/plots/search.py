"""Pictures of a search: its path, and the rivals at one move."""

from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from lmpick.errors import OptionError
from lmpick.selection import tables
from lmpick.selection.subsets import SubsetResult
from lmpick.show.document import cells
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import Chart, list_size
from lmpick.show.plots.names import short, shortened
from lmpick.show.plots.resampling import error_by_size
from lmpick.show.plots.style import BLUE, GREY

SECONDS = 5.0  # for the best model of each size, which a picture should not wait long for
EVERY_SIZE_UP_TO, SIZES_BEYOND = 30, 8
MOST_MOVES_NAMED, MOST_RIVALS = 26, 30
SMALLEST_P = 1e-16
_BY_SIZE: WeakKeyDictionary[SubsetResult, tuple[pl.DataFrame, str]] = WeakKeyDictionary()


def heading(selection: SubsetResult) -> str:
    return f"{selection.search.method.label} by {selection.criterion.label}"


def score_of(selection: SubsetResult) -> tuple[str, str]:
    """The criterion's column in the tables, and its name on an axis."""
    if selection.criterion.by_tests:
        return "p", "p-value of the move"
    if selection.criterion.cross_validated:  # it chooses the size; among rivals, the fit decides
        return "r_squared", "R²"
    name = selection.criterion.label
    return selection.criterion.column, name[0].upper() + name[1:]


def _better(selection: SubsetResult) -> str:
    criterion = selection.criterion
    return "higher" if criterion.higher_is_better or criterion.cross_validated else "lower"


def best_by_size(selection: SubsetResult) -> tuple[pl.DataFrame, str]:
    """One model of each size, and words for what those models are. It is searched for once."""
    if selection not in _BY_SIZE:
        _BY_SIZE[selection] = _best_by_size(selection)
    return _BY_SIZE[selection]


def _best_by_size(selection: SubsetResult) -> tuple[pl.DataFrame, str]:
    search, outcome = selection.search, selection.outcome
    options, exact, proven = search.options, search.method.exact, outcome.optimal
    known = [outcome.chosen, *outcome.models]
    if not options.each_size:
        reach = max(EVERY_SIZE_UP_TO, outcome.chosen.size + SIZES_BEYOND)
        if exact and len(search.units.names) > EVERY_SIZE_UP_TO:
            reach = outcome.chosen.size + SIZES_BEYOND
        seconds = min(SECONDS, options.time_limit or SECONDS)
        brief = replace(outcome, task=replace(outcome.task, seconds=seconds))
        by_size = search.by_size(brief, min(reach, outcome.task.problem.n - 3))
        known, proven = [*known, *by_size.models], by_size.optimal
    every = tables.models(selection, known)
    deviance = pl.col(selection.sample.family.deviance_name)
    every = every.sort("size", deviance).unique("size", keep="first", maintain_order=True)
    # A short search can miss a size's best, and factors can leave a size only poor models.
    frame = every.filter(deviance == deviance.cum_min())
    unproven = "" if proven else " that a short search found; not all are proven"
    about = f"the best model of each size{unproven}."
    if not exact:
        about = "the search, carried on past its stop."
    if len(frame) < len(every):
        about += " A size that fits worse than a smaller one is left out."
    chosen, scored = outcome.chosen, not selection.criterion.cross_validated
    better = (m.score + max(m.tie_width, 1e-9) < chosen.score for m in known)
    if exact and scored and not outcome.optimal and any(better):
        about += " One of these beats the choice, so a longer time_limit would help."
    return frame, about


def choice(selection: SubsetResult) -> pl.DataFrame:
    return tables.models(selection, [selection.outcome.chosen])


def path(selection: SubsetResult) -> Chart:
    moves, (column, name) = tables.path(selection), score_of(selection)
    regained = moves["n"].n_unique() > 1
    # Models beyond the path would be on the last model's rows, and so not comparable.
    by_size, about = (moves.clear(), "") if regained else best_by_size(selection)
    if set(by_size["size"]) <= set(moves["size"]):
        about = ""
    chosen = choice(selection) if moves.is_empty() else moves.filter("chosen")

    def curve(column: str, name: str, named: bool, axes: Axes) -> None:
        line = by_size if moves.is_empty() else moves
        if column == "p":
            line = line.with_columns(pl.col("p").clip(SMALLEST_P))
            _p_axis(axes, selection, "y")
        elif len(moves):
            axes.plot(by_size["size"], by_size[column], "o:", color=GREY, markersize=3, linewidth=1)
        size = 5 if len(line) <= EVERY_SIZE_UP_TO else 3
        axes.plot(line["size"], line[column], "o-", color=BLUE, markersize=size, gid="path")
        marks.ring(axes, chosen["size"], (line.filter("chosen") if len(moves) else chosen)[column])
        title = f"{name} by size" if column != "p" else "The test of each move"
        axes.set(title=title, ylabel=name)
        axes.update_datalim([(size, 1) for size in line["size"]], updatey=False)
        scales.size_axis(axes)
        if named:
            _name_moves(axes, moves[1:])

    named = len(moves) > 1 and np.ptp(np.r_[moves["size"], by_size["size"]]) <= MOST_MOVES_NAMED
    panels = [partial(curve, column, name, named), partial(curve, "r_squared", "R²", False)]
    notes = [
        "Blue: the moves made." if len(moves) else "",
        f"{'Grey' if len(moves) else 'Blue'}: {about}" if about else "",
        _p_note(moves["p"]) if column == "p" else "",
        "" if selection.sample.family.is_linear else "R² is the share of the deviance explained.",
        f"Ringed: the choice, of size {chosen['size'][0]}.",
        f"Rows return as columns leave: from {moves['n'][0]:,} to {moves['n'][-1]:,}."
        if regained
        else "",
    ]
    size = (4.8, 4.4 if named else 3.5)
    if column == "r_squared":
        del panels[1]
    if (errors := selection.outcome.curve) is not None:
        panels.insert(
            0,
            partial(error_by_size, errors, selection.sample.family.measures[0], chosen["size"][0]),
        )
        notes.append("Band: one standard error.")
    return Chart(panels, heading(selection), notes, size)


def _name_moves(axes: Axes, moves: pl.DataFrame) -> None:
    """Above each size, the moves that led to it."""
    by_size: dict[int, list[str]] = {}
    for size, name in zip(moves["size"], shortened(_move_names(moves), 20), strict=True):
        by_size.setdefault(size, []).append(name)
    marks.write_above(axes, list(by_size), [short(", ".join(n), 24) for n in by_size.values()], 90)


def _move_names(moves: pl.DataFrame) -> list[str]:
    return [f"{action} {term}" for action, term in moves["action", "term"].rows()]


def _p_note(p: pl.Series) -> str:
    floor = f" Smaller p-values are drawn at {SMALLEST_P:g}." if (p < SMALLEST_P).any() else ""
    return f"Dashed: the threshold.{floor}"


def _p_axis(axes: Axes, selection: SubsetResult, direction: str) -> None:
    axes.set(**{f"{direction}scale": "log"})
    axis = axes.xaxis if direction == "x" else axes.yaxis
    # The usual labels of a log axis are mathtext, which is switched off.
    axis.set_major_formatter(lambda value, _: f"{value:g}" if value <= 1 else "")
    axis.set_minor_formatter("")
    enter, remove = selection.options.thresholds
    method = selection.search.method
    used = {enter if method.adds else 0, remove if method.drops else 0}
    for threshold in used - {0}:
        marks.rule(axes, **{direction: threshold})
    axes.update_datalim([(1, 1), (0.01, 0.01)], direction == "x", direction == "y")


def candidates(selection: SubsetResult, *, step: int = 1) -> Chart:
    if selection.search.method.exact:
        raise OptionError("The exact search makes no moves. The kind 'models' shows its rivals.")
    every, (column, name) = tables.candidates(selection, step), score_of(selection)
    if every.is_empty():
        raise OptionError(f"No move was open at step {step}, so it has no rivals to draw.")
    rivals = every.filter((pl.int_range(pl.len()) < MOST_RIVALS) | pl.col("chosen"))
    before = tables.path(selection)[column][step - 1]

    def draw(axes: Axes) -> None:
        heights = marks.name_lines(axes, _move_names(rivals))
        scores, taken = rivals[column].to_numpy(), rivals["chosen"].to_numpy()
        if column == "p":
            scores = np.maximum(scores, SMALLEST_P)
            _p_axis(axes, selection, "x")
        elif before is not None:
            marks.rule(axes, x=before)
            axes.hlines(heights, before, scores, color=GREY, linewidth=1)
        axes.plot(scores, heights, "o", color=BLUE, gid="rivals")
        marks.ring(axes, scores[taken], heights[taken])
        marks.write_beside(axes, cells(rivals[column], ""))
        ending = "" if taken.any() else ", none taken"
        axes.set_title(f"The rivals at move {step}{ending}")
        axes.set_xlabel(name if column == "p" else f"{name} after the move")

    notes = [
        "Ringed: the move taken." if rivals["chosen"].any() else "",
        _p_note(rivals["p"])
        if column == "p"
        else f"Dashed: the model before it; {_better(selection)} is better.",
        marks.cut_note(len(rivals), len(every), "moves", "best"),
    ]
    return Chart([draw], heading(selection), notes, list_size(len(rivals)))


PICTURES = {(SubsetResult, "path"): path, (SubsetResult, "candidates"): candidates}
