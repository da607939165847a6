"""Predictions for new rows, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats
from lmpick.design.absorption import factor_values
from lmpick.design.design import INTERCEPT, Block, Design, NewRows
from lmpick.design.keys import JOINT, UNKNOWN, text_of
from lmpick.design.response import BackTransform, back_transform, on_response_scale
from lmpick.distributions import t_critical
from lmpick.errors import DataError, LmpickError, OptionError, listing
from lmpick.formula.syntax import Node
from lmpick.linalg.columns import Columns
from lmpick.model.aliasing import Dependencies
from lmpick.model.cautions import Cautions, Flagged
from lmpick.model.penalised import PenalisedModel
from lmpick.model.record import Model
from lmpick.model.row_summary import leverages
from lmpick.model.unseen import Term, Unseen
from lmpick.passes.binding import bind
from lmpick.passes.plain_row import ONE_ROW, PlainRow
from lmpick.passes.rows import slices
from lmpick.sources.base import Source
from lmpick.tables import Frame, float_table, rows_at, table

COLUMNS = ("fit", "se_fit", "conf_low", "conf_high", "pred_low", "pred_high")
UNSEEN = ("error", "null", "average")
FAR = 9.0  # times the largest leverage in the fit, which is about three times as far out


@dataclass(frozen=True)
class Request:
    level: float = 0.95
    weights: str | None = None
    unseen: str | None = None  # "error", unless the model is penalised
    scale: str = "model"

    def __post_init__(self) -> None:
        if self.unseen is not None:
            check_unseen(self.unseen)
        on_response_scale(self.scale)


def check_unseen(unseen: str) -> None:
    if unseen not in UNSEEN:
        raise OptionError(f"unseen is 'error', 'null' or 'average', not {unseen!r}.")


@dataclass(frozen=True)
class Predicted:
    """A batch of predictions."""

    columns: Floats  # a line for each of COLUMNS; NaN for null
    flags: dict[str, Flagged]

    def frame(self, pandas: bool = False) -> Frame:
        return float_table(COLUMNS[: len(self.columns)], self.columns, pandas)


@dataclass(frozen=True, eq=False)
class Predictor:
    """A model, with what its predictions work out once."""

    model: Model

    @cached_property
    def design(self) -> Design:
        return self.model.design.trimmed()

    @property
    def columns(self) -> tuple[str, ...]:
        return COLUMNS if "prediction_intervals" in self.model.family.offers else COLUMNS[:4]

    def frames(self, source: Source, request: Request) -> Iterator[pl.DataFrame]:
        """One row for each row of the source. The one warning follows the last of them."""
        cautions = Cautions()
        for found in self.batches(source, request):
            cautions.add(found.flags, found.columns.shape[1])
            yield found.frame()
        cautions.warn(source.pandas_index)

    def plain_row(self, data: Any, request: Request) -> Predicted | None:
        """For one row of plain values, what `frames` would give, with no source to open."""
        if request.weights is not None or (ready := self._plain_row(data)) is None:
            return None
        self.check(request)
        new = self.design.encode_open(ONE_ROW, ready, self._absorbing)
        if (found := self._predicted(new, ONE_ROW, request, 0, None)).flags:
            cautions = Cautions()
            cautions.add(found.flags, 1)
            cautions.warn(None)
        return found

    def batches(self, source: Source, request: Request) -> Iterator[Predicted]:
        """Warns of nothing. The first has no rows, and comes once the request is found sound."""
        self.check(request)
        weights = request.weights
        extra = [] if weights is None else [weights]
        design, found = bind(self.design, source, with_response=False, extra=extra)
        if weights is not None and found.columns[weights].kind != "number":
            raise DataError(f"A weight must be a number, but {weights} is not.")
        yield Predicted(np.zeros((len(self.columns), 0)), {})
        before = 0
        for batch in (batch for part in found.parts for batch in slices(part, design)):
            yield self._predicted(
                design.encode_open(batch, None, self._absorbing),
                batch,
                request,
                before,
                source.pandas_index,
            )
            before += len(batch)

    def check(self, request: Request) -> None:
        t_critical(request.level, self.model.qty.df)
        self.transforms(request.scale)

    def transforms(self, scale: str) -> tuple[BackTransform, BackTransform] | None:
        """From the fitted value to one observation on that scale, and to the mean."""
        family, undone = self.model.family, on_response_scale(scale)
        if family.is_linear:
            return self._transforms if undone else None
        return None if scale == "link" else (family.inverse_link, family.inverse_link)

    def _predicted(
        self, new: NewRows, batch: pl.DataFrame, request: Request, before: int, index: Any
    ) -> Predicted:
        if request.unseen is None and not self.design.penalised:
            request = replace(request, unseen="error")
        block, marks, new_levels = self._with_effects(new)
        if (unknown := new.unseen | new_levels) and request.unseen == "error":
            raise _refusal(self.design, replace(new, unseen=unknown), before, index)
        marks |= _any_of("clamped", new.clamped)
        if unknown and self.design.penalised and request.unseen != "null":
            found = {label: own.is_not_null().to_numpy() for label, own in unknown.items()}
            marks |= _any_of("new level", found if request.unseen is None else {})
            block, new = _without(self.design, block, found), replace(new, unseen={})
        weights = None if request.weights is None else batch[request.weights].to_numpy()[block.rows]
        values, leverage = self._intervals(block, weights, request.level)
        lost: dict[Term, Bools] = {
            (label,): found.is_not_null().to_numpy() for label, found in new.unseen.items()
        }
        if request.unseen == "null":  # or else they have the average effect
            lost |= {(k,): found.is_not_null().to_numpy() for k, found in new_levels.items()}
        broken = np.zeros(len(block), dtype=np.bool_)
        if self._absorbing:  # what the factors determine cannot be told from a row's own values
            leverage = 0 * leverage
        elif len(self.model.solution.kept) < block.x.width:
            broken = self._dependencies.broken_by(block.matrix) & np.isfinite(values[0])
        if request.unseen != "error" and broken.any():
            for term, rows in self._unseen.empty_cells(block.matrix).items():
                rows = rows & broken
                # A level that stands in for an unseen one says nothing about the row's cell.
                for label in new.unseen.keys() & term:
                    rows = rows & new.unseen[label].is_null().to_numpy()
                if rows.any():
                    lost[term] = lost.get(term, False) | rows
        if lost:
            unseen = np.logical_or.reduce(list(lost.values()))
            values[:, unseen], leverage[unseen], broken[unseen] = np.nan, 0.0, False
            if request.unseen == "average":
                self._fall_back(block, lost, values[0], leverage)
            else:
                marks["unseen"] = Flagged(unseen, [":".join(term) for term in lost])
        if self.model.separation is not None:
            causes = [name for name in self.model.separated if name != INTERCEPT]
            marks["separated"] = Flagged(np.isinf(values[0]), causes or self.model.separated)
        if transforms := self.transforms(request.scale):
            values = _transformed(values, *transforms)
            if (infinite := np.isinf(values)).any():
                marks["overflow"], values[infinite] = Flagged(infinite[0]), np.nan
        if broken.any():
            marks["aliased"] = Flagged(broken, self.model.aliased)
        # The largest leverage is at least the mean, so near rows need no pass over the old ones.
        if leverage.max(initial=0.0) > FAR * self._mean_leverage:
            marks["far"] = Flagged(leverage > FAR * self._largest_leverage)
        return _spread(new, values, marks, len(batch))

    @cached_property
    def _absorbing(self) -> dict[str, Node]:
        return self.design.formula.absorbing

    def _with_effects(self, new: NewRows) -> tuple[Block, dict[str, Flagged], dict[str, pl.Series]]:
        """The rows with their absorbed effects as an offset, any flag, and the unseen levels."""
        block, formula = new.block, self.design.formula
        if (effects := self.model.fixed_effects) is None:
            return block, {}, {}
        codes, unseen, labels = [], {}, formula.absorbed_labels
        values = factor_values(formula, new.values)
        for label, keys, value in zip(labels, effects.levels, values, strict=True):
            codes.append(keys.codes(value)[block.rows])
            if (known := codes[-1] != UNKNOWN).all():
                continue
            names = text_of(value).gather(block.rows).str.replace_all(JOINT, "_")
            unseen[label] = names.set(pl.Series(known), None)
        unlinked = effects.unlinked(codes)
        marks = {"unlinked": Flagged(unlinked, labels)} if unlinked.any() else {}
        return replace(block, offset=block.offset + effects.at(codes)), marks, unseen

    def own(self, request: Request) -> pl.DataFrame:
        """For the rows used, with `row` their position. Each has the weight that it had then."""
        self.check(request)
        purpose = "predict() without data"
        block = self.model.whole(purpose)
        values, _ = self._intervals(block, block.weights, request.level)
        if transforms := self.transforms(request.scale):
            values = _transformed(values, *transforms)
        return table({"row": block.rows, **dict(zip(self.columns, values, strict=True))})

    @cached_property
    def _plain_row(self) -> PlainRow:
        return PlainRow.of(self.design)

    @cached_property
    def _dependencies(self) -> Dependencies:
        return Dependencies.of(self.model)

    @cached_property
    def _unseen(self) -> Unseen:
        return Unseen(self.model.design, self.model.triangle)

    @cached_property
    def _smaller(self) -> Unseen:
        """Apart, since it may take fits."""
        return replace(self._unseen, smaller=self.model.smaller)

    @cached_property
    def _transforms(self) -> tuple[BackTransform, BackTransform]:
        back = back_transform(self.model.design)
        if back.curve is None:
            return back, back
        if (summary := self.model.row_summary) is None:
            raise DataError(
                'scale="response" (--scale response) needs a summary of the residuals, which a '
                "model saved in format version 1 lacks. Fit the model and save it again."
            )
        return back, back.smeared(summary.smearing)

    @cached_property
    def _mean_leverage(self) -> float:
        return float(self.model.solution.rank / self.model.triangle.r[0, 0] ** 2)

    @cached_property
    def _largest_leverage(self) -> float:
        """Where the rows are not to be had, a bound on it."""
        try:
            summary = self.model.row_summary
        except LmpickError:  # the file has gone or changed, which need not stop a prediction
            summary = None
        if summary is not None:
            return summary.leverage
        return 1.0 if self.model.design.weights is None else np.inf

    def _intervals(
        self, block: Block, weights: Floats | None, level: float
    ) -> tuple[Floats, Floats]:
        """The lines of COLUMNS, and each row's leverage."""
        model, solution = self.model, self.model.solution
        x = block.x.dense() if len(block) == 1 else block.x  # codes cost more than they save
        whitened = (solution.condensed if model.qty.root is None else solution.whitened)(x)
        mean = model.qty.linear(whitened, solution.fitted(x) + block.offset)
        critical, fit, std_errors = t_critical(level, mean.df), mean.values, mean.std_errors
        if self._absorbing:  # the error of an absorbed effect is not worked out
            std_errors = np.full(len(fit), np.nan)
        leverage = leverages(whitened)
        if model.separation is not None:
            (rows,) = (moves := model.separation.along(block.x)).nonzero()
            fit[rows], std_errors[rows], leverage[rows] = moves[rows] * np.inf, np.nan, 0.0
        lines = [fit, std_errors, fit - critical * std_errors, fit + critical * std_errors]
        if len(self.columns) > len(lines):
            weight = 1.0 if weights is None else np.where(weights > 0, weights, np.nan)
            if isinstance(model, PenalisedModel):
                reach = model.penalty.reach(level) / np.sqrt(weight)
            else:
                reach = critical * np.hypot(std_errors, model.stats.sigma / np.sqrt(weight))
            lines += [fit - reach, fit + reach]
        return np.array(lines), leverage

    def _fall_back(
        self, block: Block, lost: dict[Term, Bools], fit: Floats, leverage: Floats
    ) -> None:
        """Fill in the rows that lost terms, one smaller model for each set of such terms."""
        offset = np.broadcast_to(block.offset, len(block))
        for own, fallback in self._smaller.fallbacks(lost):
            matrix = block.matrix[own] @ fallback.mapping
            fit[own] = fallback.linear_predictor(block.matrix[own]) + offset[own]
            leverage[own] = leverages(fallback.solution.whitened(matrix))


def predictions(
    model: Model,
    source: Source,
    level: float = 0.95,
    weights: str | None = None,
    unseen: str | None = None,
    scale: str = "model",
) -> Iterator[pl.DataFrame]:
    return Predictor(model).frames(source, Request(level, weights, unseen, scale))


def mean_prediction(
    models: Sequence[Model], shares: Sequence[float], source: Source, request: Request
) -> pl.DataFrame:
    """`fit`: the weighted mean of several models' predictions, with one warning for them all."""
    total: Any = 0.0
    marked: dict[str, Bools] = {}
    names: dict[str, set[str]] = {}
    for model, share in zip(models, shares, strict=True):
        found = list(Predictor(model).batches(source, request))
        fit, start = np.concatenate([batch.columns[0] for batch in found]), 0
        total = total + share * fit
        for batch in found:
            stop = start + batch.columns.shape[1]
            for kind, flagged in batch.flags.items():
                marked.setdefault(kind, np.zeros(len(fit), np.bool_))[start:stop] |= flagged.rows
                names.setdefault(kind, set()).update(flagged.names)
            start = stop
    cautions = Cautions()
    cautions.add({kind: Flagged(rows, names[kind]) for kind, rows in marked.items()}, len(total))
    cautions.warn(source.pandas_index)
    return table({"fit": total})


def _any_of(kind: str, rows: dict[str, Bools]) -> dict[str, Flagged]:
    named = {name: own for name, own in rows.items() if own.any()}
    return {kind: Flagged(np.logical_or.reduce([*named.values()]), named)} if named else {}


def _without(design: Design, block: Block, unseen: dict[str, Bools]) -> Block:
    """With zero in every column of the factors whose levels these rows lack."""
    matrix = block.x.dense()
    for term, span in zip(design.formula.terms, design.spans, strict=True):
        for label in unseen.keys() & term:
            matrix[unseen[label], span.start : span.stop] = 0.0
    return replace(block, x=Columns.of(matrix))


def _transformed(values: Floats, single: BackTransform, mean: BackTransform) -> Floats:
    found = np.concatenate([mean(values[:4]), single(values[4:])])
    with np.errstate(invalid="ignore"):
        found[1] = values[1] * mean.stretch(values[0])
    return found if single.rises else found[[0, 1, 3, 2, 5, 4]]


def _spread(new: NewRows, values: Floats, marks: dict[str, Flagged], height: int) -> Predicted:
    """From the rows that could be encoded to all those of the batch."""
    rows = new.block.rows
    if len(rows) == height:
        return Predicted(values, marks)
    columns = np.full((len(values), height), np.nan)
    columns[:, rows] = values
    flags = {"missing": Flagged(np.ones(height, np.bool_), new.incomplete)}
    flags["missing"].rows[rows] = False
    for kind, flagged in marks.items():
        flags[kind] = Flagged(np.zeros(height, np.bool_), flagged.names)
        flags[kind].rows[rows] = flagged.rows
    return Predicted(columns, flags)


def _refusal(design: Design, new: NewRows, before: int, index: Any) -> DataError:
    label, found = next(iter(new.unseen.items()))
    level = found.drop_nulls()[0]
    rows = new.block.rows[found.eq_missing(level).to_numpy()] + before
    had, remedy = "", "with its average effect"
    if label not in design.formula.absorbed_labels:
        had = f" They had {listing(design.codings[label].levels or (), 8)}."
        remedy = f"without {label}"
    return DataError(
        f"The level '{level}' of {label}, in {rows_at(rows.tolist(), index, kind='new ')}, did not "
        f"occur in the rows used for fitting.{had} To predict such rows {remedy}, pass "
        'unseen="average" (--unseen average); for no prediction, unseen="null".'
    )
