"""The tables of a search: its models, its path, and the rivals at one move."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from lmpick.model.stats import stats_of
from lmpick.search.greedy import Step
from lmpick.search.problem import Problem, Subset
from lmpick.selection.plan import Outcome, Plan
from lmpick.tables import table

MEASURES = ("size", "rss", "r_squared", "adj_r_squared", "cp", "aic", "bic")
TYPES: dict[str, Any] = {
    **dict.fromkeys(["step", "n", "size", "df", "df_residual"], pl.Int64),
    **dict.fromkeys(["action", "term"], pl.String),
    "terms": pl.List(pl.String),
    "chosen": pl.Boolean,
}


def models(plan: Plan, outcome: Outcome, subsets: Sequence[Subset] = ()) -> pl.DataFrame:
    lines = [
        {
            "terms": plan.design_of(model.units).model.labels,
            **_measures(outcome, outcome.problem, model.rss, model.size, model.score),
        }
        for model in subsets or outcome.models
    ]
    return _frame(lines, ["terms", *MEASURES, "score"])


def path(plan: Plan, outcome: Outcome) -> pl.DataFrame:
    """Step 0 is the start; step k is the model after the k-th move."""
    lines = []
    for number, step in enumerate(outcome.path):
        model, before = step.model, outcome.path[number - 1]
        move = _move(plan, before, before.taken) if number and before.taken is not None else {}
        lines.append(
            {"step": number, "action": "start", **move}
            | _measures(outcome, step.problem, model.rss, model.size, model.score, move.get("p"))
            | {"terms": plan.design_of(model.units).model.labels, "chosen": model is outcome.chosen}
        )
    columns = ["step", "action", "term", "n", "df_residual", *MEASURES, "score", "df", "f", "p"]
    return _frame(lines, [*columns, "chosen", "terms"])


def candidates(plan: Plan, outcome: Outcome, step: Step) -> pl.DataFrame:
    """Best first. By p-values that is drops from the largest p, then additions from the least."""
    moves, lines = step.moves, []
    if outcome.criterion is None:
        order = np.lexsort(
            (np.where(moves.adding, 1, -1) * np.nan_to_num(moves.score), moves.adding)
        )
    else:
        order = np.argsort(moves.score, kind="stable")
    for index in order.tolist():
        after = float(moves.rss[index]), int(moves.size[index]), float(moves.score[index])
        lines.append(
            _move(plan, step, index)
            | _measures(outcome, step.problem, *after, float(moves.p[index]))
            | {"chosen": index == step.taken}
        )
    return _frame(lines, ["action", "term", *MEASURES, "score", "df", "f", "p", "chosen"])


def _move(plan: Plan, step: Step, index: int) -> dict[str, Any]:
    moves = step.moves
    return {
        "action": "add" if moves.adding[index] else "drop",
        "term": plan.units.names[moves.units[index]],
        "df": int(moves.df[index]),
        "f": float(moves.f[index]),
        "p": float(moves.p[index]),
    }


def _measures(
    outcome: Outcome, problem: Problem, rss: float, size: int, score: float, p: float | None = None
) -> dict[str, Any]:
    explained = float(np.sum(problem.matrix[:, -1] ** 2)) - rss
    stats = stats_of(problem.n, size, problem.intercept, rss, explained, problem.log_weight)
    shared = ("n", "df_residual", "rss", "r_squared", "adj_r_squared", "aic", "bic")
    return {name: getattr(stats, name) for name in shared} | {
        "size": size,
        "cp": rss / outcome.variance - stats.n + 2 * stats.rank,
        "score": p if outcome.criterion is None else outcome.criterion.shown(score),
    }


def _frame(lines: Sequence[dict[str, Any]], columns: Sequence[str]) -> pl.DataFrame:
    frame = table(
        {
            c: pl.Series([line.get(c) for line in lines], dtype=TYPES.get(c, pl.Float64))
            for c in columns
        }
    )
    return frame.with_columns(score=pl.when(pl.col("score").is_finite()).then("score"))
