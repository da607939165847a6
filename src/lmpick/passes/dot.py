"""The columns that a dot leaves out: the empty, the constant, and those that identify rows.

The first rows clear nearly every column, so most tables need no pass for this.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial

import numpy as np
import polars as pl

from lmpick.arrays import Bools
from lmpick.design.design import Design
from lmpick.design.row_counts import RowCounts
from lmpick.errors import listing
from lmpick.formula.syntax import Dot, Formula, names_in, quote_name, walk
from lmpick.limits import MAX_COLUMNS
from lmpick.merging import by_key, merged
from lmpick.passes.workers import Workers
from lmpick.sources.base import Part, Source, Table
from lmpick.sources.census import FEW_LEVELS, MOSTLY_DISTINCT
from lmpick.sources.names import row_name_column

HEAD = 2_048  # rows
MANY_LEVELS, FEW_ROWS = 200, 5  # text with so many levels, and at most so many rows for each
PLAINLY_A_FACTOR = 20  # rows for each level, among the first rows
NEARLY_ALL = 0.95  # of the rows
# Only the least values are counted. That bounds the memory, and no cut into batches changes them.
REMEMBERED = 2 * MAX_COLUMNS

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LAST_WORDS = {"id", "pid", "uid", "uuid", "guid", "identifier"}
_THINGS = (
    "row|obs|observation|record|case|serial|subject|subj|patient|participant|respondent|person|"
    "student|employee|customer|cust|client|user|member|account|order|invoice|transaction|item|"
    "product|sample|passenger|household|hh|loan|policy|parcel"
)
_WHOLE_NAME = re.compile(
    rf"(?:{_THINGS})(?:id|no|nr|num|number|key)|row(?:names?|index)?|obs|index|idx|seqn|idnum"
)


class Reason(Enum):
    CLUSTER = auto()
    INDEX = auto()
    EMPTY = auto()
    CONSTANT = auto()
    ALL_RARE = auto()
    NEARLY_CONSTANT = auto()
    IDENTIFIER = auto()
    ALL_DIFFERENT = auto()
    CROWDED = auto()


_WORDING = {
    Reason.CLUSTER: "the cluster",
    Reason.INDEX: "the index",
    Reason.EMPTY: "empty",
    Reason.CONSTANT: "constant in the rows used",
    Reason.ALL_RARE: "every level is rare",
    Reason.NEARLY_CONSTANT: "constant but for fewer rows than rare",
    Reason.IDENTIFIER: "an identifier",
    Reason.ALL_DIFFERENT: "differs in every row",
    Reason.CROWDED: "too many levels for the rows",
}


def in_words(reasons: dict[str, Reason]) -> list[str]:
    """One sentence on these columns, or none."""
    named = {why: [name for name in reasons if reasons[name] is why] for why in Reason}
    parts = [f"{listing(names, 20)} ({_WORDING[why]})" for why, names in named.items() if names]
    return [f"'.' leaves out {'; '.join(parts)}. Naming a column keeps it."] if parts else []


def set_aside(formula: Formula, source: Source, clusters: Iterable[str]) -> dict[str, Reason]:
    """The columns that the formula's dot passes over for their role, whatever they hold."""
    if not any(isinstance(part, Dot) for part in walk(formula.predictors)):
        return {}
    index = [n for n in (*source.index_names, source.row_names) if n and not row_name_column([n])]
    reasons = dict.fromkeys(index, Reason.INDEX) | dict.fromkeys(clusters, Reason.CLUSTER)
    sides = filter(None, [formula.response, formula.predictors])
    named = {name for side in sides for name in names_in(side)}
    return {name: why for name, why in reasons.items() if name not in named}


def names_an_identifier(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)]
    return bool(words) and (
        words[-1] in _LAST_WORDS or words[0] == "id" or bool(_WHOLE_NAME.fullmatch("".join(words)))
    )


@dataclass(frozen=True)
class _Seen:
    """Some of a column's values, with their counts."""

    counts: pl.DataFrame  # `value` and `count`
    present: int
    whole: bool

    @staticmethod
    def of(values: pl.Series, counted: bool) -> "_Seen":
        """Unless they are `counted`, the least and the greatest stand for all."""
        values = values.alias("value").drop_nulls()
        if values.dtype.is_float():
            values = values.drop_nans() + 0.0  # no negative zero
        present = len(values)
        whole = counted and values.dtype.is_float() and bool((values == values.floor()).all())
        if present and not counted:
            values = values.gather([values.arg_min() or 0, values.arg_max() or 0])
        return _Seen(_least(values.value_counts().cast({"count": pl.Int64})), present, whole)

    def __add__(self, other: "_Seen") -> "_Seen":
        counts = pl.concat([self.counts, other.counts]).group_by("value").sum()
        return _Seen(_least(counts), self.present + other.present, self.whole and other.whole)

    @property
    def commonest(self) -> int:
        return int(self.counts["count"].to_numpy().max(initial=0))

    @property
    def mostly_distinct(self) -> bool:
        rows = int(self.counts["count"].sum())
        return self.commonest == 1 or len(self.counts) > max(MOSTLY_DISTINCT * rows, FEW_LEVELS)


def _least(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.bottom_k(REMEMBERED, by="value") if len(counts) > REMEMBERED else counts


@dataclass(frozen=True)
class _Tally:
    row_counts: RowCounts = field(default_factory=RowCounts)
    columns: dict[str, _Seen] = field(default_factory=dict)

    def __add__(self, later: "_Tally") -> "_Tally":
        return _Tally(self.row_counts + later.row_counts, by_key(self.columns, later.columns))


@dataclass(frozen=True)
class Screening:
    """The dotted columns of a model, whose design is yet to be learned."""

    design: Design
    source: Source
    table: Table
    workers: Workers
    missing: str

    def left_out(self, dotted: Sequence[str]) -> dict[str, Reason]:
        head = self._head()
        if head is None:
            return {}
        # Fills and regained rows bring back what the predictors' missing values would cost.
        bare = self._without(self.design.formula.variables)
        strict = self.design if self.missing == "complete" else bare
        complete = strict.examine(head)[1]
        columns = list(map(head.get_column, dotted))
        doubtful = [column.name for column in columns if not self._varies(column, complete)]
        suspects = {*doubtful, *(column.name for column in columns if self._may_identify(column))}
        found = self._tally(bare, [name for name in dotted if name in suspects])
        if (rows := found.row_counts.used) < 2:
            return {}
        reasons = {
            name: why
            for name, seen in found.columns.items()
            if (why := self._identifies(name, seen, rows)) or (why := self._still(name, seen, rows))
        }
        if self.missing == "complete":
            incomplete = {n for n, seen in found.columns.items() if seen.present < rows}
            # A number's missing values decide the rows as in R, so long as they cost few.
            cheap = {
                name
                for name in incomplete.intersection(doubtful)
                if not self._levelled(name) and found.columns[name].present > NEARLY_ALL * rows
            }
            reasons = {n: w for n, w in reasons.items() if n not in cheap or w is Reason.IDENTIFIER}
            reasons = self._on_complete_rows(
                [n for n in doubtful if n not in cheap], incomplete, reasons
            )
        if not self.design.formula.has_constant:  # a column of ones may be there to take its place
            for name in [n for n in dotted if self._is_intercept(n, reasons, found)][:1]:
                del reasons[name]
        return {name: reasons[name] for name in dotted if name in reasons}

    def _on_complete_rows(
        self, doubtful: list[str], incomplete: set[str], reasons: dict[str, Reason]
    ) -> dict[str, Reason]:
        """With the columns that vary only in rows which missing values cost."""
        while doubtful := [name for name in doubtful if name not in reasons]:
            design = self._without(map(quote_name, reasons))
            found = self._tally(design, doubtful, until_varied=True)
            row_counts = found.row_counts
            still = {
                name: Reason.CONSTANT if why is Reason.EMPTY else why
                for name, seen in found.columns.items()
                if (why := self._still(name, seen, row_counts.used))
            }
            if not still or (
                row_counts.costliest and row_counts.used <= len(design.formula.variables)
            ):
                break  # if so few rows are left, the user must hear of the missing values
            # One that costs rows goes first, since the others may vary in the rows that return.
            costly = {name: why for name, why in still.items() if name in incomplete}
            reasons, doubtful = reasons | (costly or still), list(still)
        return reasons

    def _is_intercept(self, name: str, reasons: dict[str, Reason], found: _Tally) -> bool:
        if reasons.get(name) is not Reason.CONSTANT or self._kind(name) != "number":
            return False
        return bool(found.columns[name].counts["value"][0] != 0)

    def _kind(self, name: str) -> str:
        return self.table.columns[name].kind

    def _levelled(self, name: str) -> bool:
        return self._kind(name) == "text" or name in self.design.schema.factors

    def _counts(self, name: str) -> bool:
        """Whether the rows of each value matter."""
        return self._levelled(name) or bool(self.design.rare)

    def _without(self, labels: Iterable[str]) -> Design:
        formula, gone = self.design.formula, set(labels)
        variables = {label: node for label, node in formula.variables.items() if label not in gone}
        return replace(self.design, formula=replace(formula, variables=variables, terms=()))

    def _head(self) -> pl.DataFrame | None:
        pieces: list[pl.DataFrame] = []
        for part in self.table.parts:
            if (wanted := HEAD - sum(map(len, pieces))) > 0:
                (found,) = self.workers.map(partial(_first_rows, wanted), [part], "Looking, parts")
                pieces += found
        return pl.concat(pieces, rechunk=True) if pieces else None

    def _varies(self, column: pl.Series, rows: Bools) -> bool:
        if self._kind(column.name) == "number" and not self._counts(column.name):
            values = column.to_numpy()[rows]
            if len(values) and (values[0] < values[-1] or values[0] > values[-1]):
                return True
            return bool(
                np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=-np.inf)
            )
        seen = _Seen.of(column.filter(rows), self._counts(column.name))
        return self._still(column.name, seen, int(rows.sum())) is None

    def _may_identify(self, column: pl.Series) -> bool:
        if self._kind(column.name) != "text":
            return self._kind(column.name) == "number" and names_an_identifier(column.name)
        values = column.drop_nulls()
        return 2 * len(values) <= len(column) or PLAINLY_A_FACTOR * values.n_unique() > len(values)

    def _still(self, name: str, seen: _Seen, rows: int) -> Reason | None:
        """Why the column would be the same in all these rows, once filled and pooled."""
        if not seen.present:
            return Reason.EMPTY
        levelled = self._levelled(name)
        makes_level = self.missing == "fill" and (levelled or self._kind(name) == "logical")
        absent = rows - seen.present if makes_level else 0
        if len(seen.counts) + (absent > 0) < 2:
            return Reason.CONSTANT
        rare, commonest = self.design.rare or 0, max(seen.commonest, absent)
        if levelled and commonest < rare:
            return Reason.ALL_RARE
        # Its coefficient would rest on those few rows, and a search spends it on their outliers.
        others = seen.present + absent - commonest
        return Reason.NEARLY_CONSTANT if others < rare <= commonest else None

    def _identifies(self, name: str, seen: _Seen, rows: int) -> Reason | None:
        if name in self.design.schema.factors or seen.present < 2:
            return None
        if self._kind(name) != "text":
            unique = seen.whole and seen.mostly_distinct and names_an_identifier(name)
            return Reason.IDENTIFIER if unique else None
        if seen.commonest == 1 and 2 * seen.present > rows:
            return Reason.ALL_DIFFERENT
        levels = len(seen.counts)
        crowded = levels >= MANY_LEVELS and seen.present <= FEW_ROWS * levels
        crowded |= seen.mostly_distinct and 2 * seen.present > rows
        return Reason.CROWDED if crowded or levels > MAX_COLUMNS else None

    def _tally(self, design: Design, names: list[str], until_varied: bool = False) -> _Tally:
        """These columns on the rows that the design uses, with no other column read."""
        if not names:
            return _Tally()
        known = design.schema.columns
        needed = [n for node in design.nodes.values() for n in names_in(node) if n in known]
        wanted = list(dict.fromkeys([*needed, *names]))
        parts = self.source.select(wanted, factors=self.design.factor_columns).parts
        counted = {name: self._counts(name) or names_an_identifier(name) for name in names}
        total = _Tally()
        for tally in self.workers.map(partial(_tally, design, counted), parts, "Screening, parts"):
            total += tally
            if until_varied and total.columns:
                rows = total.row_counts.used
                if not any(self._still(n, seen, rows) for n, seen in total.columns.items()):
                    break
        return total


def _first_rows(count: int, part: Part) -> list[pl.DataFrame]:
    pieces = []
    for batch in (batch for batch in part.batches() if len(batch)):
        pieces.append(batch.head(count))
        if (count := count - len(batch)) <= 0:
            break
    return pieces


def _tally(design: Design, counted: dict[str, bool], part: Part) -> _Tally:
    def of(batch: pl.DataFrame) -> _Tally:
        _, used, row_counts = design.examine(batch)
        rows = batch[list(counted)].filter(used)
        return _Tally(row_counts, {c.name: _Seen.of(c, counted[c.name]) for c in rows})

    return merged(of(batch) for batch in part.batches() if len(batch)) or _Tally()
