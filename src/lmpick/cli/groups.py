"""The flags of `lmpick fit` that ask about groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import lmpick as lp
from lmpick.cli.options import split_terms
from lmpick.cli.output import Output
from lmpick.cli.parameters import Section, text
from lmpick.errors import OptionError
from lmpick.show.views import view
from lmpick.tables import Frame


@dataclass(frozen=True)
class GroupFlags:
    means: Annotated[
        str | None, text("COLUMNS", "The marginal mean of each level."), Section("Comparing groups")
    ] = None
    pairs: Annotated[str | None, text("COLUMNS", "The differences between those means.")] = None
    slopes: Annotated[str | None, text("COLUMN", "The slope of the marginal mean.")] = None
    by: Annotated[str | None, text("COLUMNS", "Repeat within each of its levels.")] = None
    at: Annotated[
        list[str] | None, text("COLUMN=VALUES", "Hold a column at these values; repeatable.")
    ] = None
    against: Annotated[str | None, text("LEVEL", "Compare each level with this control.")] = None
    adjust: Annotated[
        str | None, text("METHOD", "For pairs: tukey, holm, bonferroni, sidak or none.")
    ] = None
    slope: Annotated[str | None, text("COLUMN", "With --pairs, compare the slopes on it.")] = None
    step: Annotated[float | None, text("SIZE", "Take slopes over a finite step.")] = None
    mean_weights: Annotated[
        str | None, text("RULE", "How other factors' levels count: equal or proportional.")
    ] = None

    @property
    def asked(self) -> bool:
        return any(given is not None for given in (self.means, self.pairs, self.slopes))

    def sections(self, fit: lp.Fit, level: float, scale: str | None) -> Iterator[Output]:
        for name, frame in self._answers(fit, level, scale).items():
            yield Output({name: frame.record.table}, view(frame.record), frame.table)

    def _answers(self, fit: lp.Fit, level: float, scale: str | None) -> dict[str, Frame]:
        self._check()
        shared: dict[str, Any] = {"by": split_terms(self.by or ""), "at": {}, "level": level}
        shared |= {"scale": scale or "model", "weights": self.mean_weights or "equal"}
        for given in self.at or []:
            name, equals, values = given.partition("=")
            if not equals:
                raise OptionError(
                    f"--at takes a column and values, as in age=30,60, not '{given}'."
                )
            shared["at"].setdefault(name.strip(), []).extend(split_terms(values))
        found = {}
        if self.means is not None:
            found["means"] = fit.means(split_terms(self.means), **shared)
        if self.pairs is not None:
            terms, adjust = split_terms(self.pairs), self.adjust or "tukey"
            against = split_terms(self.against) if self.against and len(terms) > 1 else self.against
            found["pairs"] = fit.pairs(
                terms, against=against, adjust=adjust, slope=self.slope, **shared
            )
        if self.slopes is not None:
            found["slopes"] = fit.slopes(self.slopes, step=self.step, **shared)
        return found

    def _check(self) -> None:
        needs: dict[str, tuple[str, ...]] = dict.fromkeys(
            ["by", "at", "mean_weights"], ("means", "pairs", "slopes")
        )
        needs |= dict.fromkeys(["against", "adjust", "slope"], ("pairs",)) | {"step": ("slopes",)}
        for name, questions in needs.items():
            if getattr(self, name) is not None and all(getattr(self, q) is None for q in questions):
                raise OptionError(
                    f"--{name.replace('_', '-')} goes with --{' or --'.join(questions)}."
                )
