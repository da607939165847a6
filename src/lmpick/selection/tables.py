"""The tables of a search: its models, its path, and the rivals at one move."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from lmpick.arguments import within
from lmpick.errors import OptionError
from lmpick.inference.averaged import averaging, identified_effects
from lmpick.model.estimates import test_columns
from lmpick.model.families import Totals
from lmpick.search.greedy import Step
from lmpick.search.problem import Problem, Subset
from lmpick.selection.subsets import SubsetResult
from lmpick.tables import table

TYPES: dict[str, Any] = {
    **dict.fromkeys(["step", "n", "size", "df", "df_residual"], pl.Int64),
    **dict.fromkeys(["action", "term"], pl.String),
    "terms": pl.List(pl.String),
    "chosen": pl.Boolean,
}


def models(choice: SubsetResult, subsets: Sequence[Subset] = ()) -> pl.DataFrame:
    outcome = choice.outcome
    lines = [
        {
            "terms": choice.search.design_of(model.units).formula.labels,
            **_measures(choice, outcome.task.problem, model.rss, model.size, model.score),
        }
        for model in subsets or outcome.models
    ]
    return _frame(lines, ["terms", *_columns(choice)])


def path(choice: SubsetResult) -> pl.DataFrame:
    """Step 0 is the start; step k is the model after the k-th move."""
    outcome, lines = choice.outcome, []
    for number, step in enumerate(outcome.path):
        model, before = step.model, outcome.path[number - 1]
        move = _move(choice, before, before.taken) if number and before.taken is not None else {}
        lines.append(
            {"step": number, "action": "start", **move}
            | _measures(choice, step.problem, model.rss, model.size, model.score, move.get("p"))
            | {
                "terms": choice.search.design_of(model.units).formula.labels,
                "chosen": model is outcome.chosen,
            }
        )
    columns = [
        "step",
        "action",
        "term",
        "n",
        "df_residual",
        *_columns(choice),
        "df",
        statistic_of(choice),
        "p",
    ]
    return _frame(lines, [*columns, "chosen", "terms"])


def candidates(choice: SubsetResult, number: int) -> pl.DataFrame:
    """Best first. By p-values that is drops from the largest p, then additions from the least."""
    outcome = choice.outcome
    if not outcome.path:
        raise OptionError("The exact search makes no moves; its rivals are in .models.")
    if not (isinstance(number, Integral) and within(number, 1, len(outcome.path))):
        raise OptionError(f"step is a move from 1 to {len(outcome.path)}, not {number!r}.")
    step = outcome.path[number - 1]
    moves, lines = step.moves, []
    if choice.criterion.by_tests:
        order = np.lexsort(
            (np.where(moves.adding, 1, -1) * np.nan_to_num(moves.score), moves.adding)
        )
    else:
        order = np.argsort(moves.score, kind="stable")
    for index in order.tolist():
        after = float(moves.rss[index]), int(moves.size[index]), float(moves.score[index])
        lines.append(
            _move(choice, step, index)
            | _measures(choice, step.problem, *after, float(moves.p[index]))
            | {"chosen": index == step.taken}
        )
    return _frame(
        lines, ["action", "term", *_columns(choice), "df", statistic_of(choice), "p", "chosen"]
    )


def estimates(choice: SubsetResult) -> pl.DataFrame:
    """The chosen estimates beside the full model's, whose intervals the search has not touched."""
    own = choice.model
    chosen = own.coefficients(0.95).select("term", chosen="estimate")
    if not choice.has_full:
        return chosen
    full = choice.full
    effects = identified_effects(full, averaging(full, own.design.formula.terms))
    # Two coefficients can share a name, so they are matched by their columns.
    place = {key: at for at, key in enumerate(full.design.all_keys)}
    places = pl.Series([place.get(key) for key in own.design.all_keys], dtype=pl.Int64)
    beside = effects.table(full.design.names, 0.95).select(pl.all().gather(places))
    return chosen.hstack(beside.select(pl.col("estimate").alias("full"), "conf_low", "conf_high"))


def _move(choice: SubsetResult, step: Step, index: int) -> dict[str, Any]:
    moves = step.moves
    return {
        "action": "add" if moves.adding[index] else "drop",
        "term": choice.search.units.names[moves.units[index]],
        "df": int(moves.df[index]),
        **test_columns(float(moves.f[index]), int(moves.df[index]), step.problem.test_df(0)),
        "p": float(moves.p[index]),
    }


def _measures(
    choice: SubsetResult, problem: Problem, rss: float, size: int, score: float, p: Any = None
) -> dict[str, Any]:
    task, own = choice.outcome.task, problem.likelihood
    explained = problem.deviance([])[0] - rss
    df_residual = problem.df_residual(size)
    totals = Totals(
        problem.n,
        size,
        problem.intercept,
        df_residual,
        rss,
        explained,
        own.constant if own else problem.log_weight,
        unabsorbed=problem.unabsorbed,
    )
    stats = choice.sample.held_family.statistics(totals)
    return {name: value for name, value in vars(stats).items() if name != "f"} | {
        "size": size,
        "ebic": stats.bic and stats.bic + 2 * stats.rank * np.log(max(choice.search.candidates, 1)),
        "cp": rss / task.inputs.variance + stats.n - 2 * df_residual,
        "score": p if task.score is None else task.score.shown(score),
    }


def statistic_of(choice: SubsetResult) -> str:
    """The column of a move's test."""
    return next(iter(test_columns(0, 0, choice.outcome.task.problem.test_df(0))))


def _columns(choice: SubsetResult) -> list[str]:
    family = choice.sample.family
    return ["size", family.deviance_name, *family.ranked, "aic", "bic", "aicc", "ebic", "score"]


def _frame(lines: Sequence[dict[str, Any]], columns: Sequence[str]) -> pl.DataFrame:
    frame = table(
        {
            c: pl.Series([line.get(c) for line in lines], dtype=TYPES.get(c, pl.Float64))
            for c in columns
        }
    )
    return frame.with_columns(score=pl.when(pl.col("score").is_finite()).then("score"))
