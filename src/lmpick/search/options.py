"""The options of a search, checked once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from lmpick.arguments import Names, check_whole, names, within
from lmpick.errors import OptionError, listing
from lmpick.search.criteria import CRITERIA, USUAL, Criterion, criterion_of

DEFAULT_P = 0.05


@dataclass(frozen=True)
class SearchOptions:
    """They have the names, the meanings and the defaults of the arguments of `lp.select`."""

    method: str = "best"
    criterion: str | float | None = None  # None leaves it to the shape of the data
    include: tuple[str, ...] = ()
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    start: str | None = None
    max_size: int | None = None
    top: int | None = None
    each_size: bool = False
    time_limit: float | None = 60
    p_enter: float | None = None
    p_remove: float | None = None
    folds: int | None = None
    seed: int | None = None
    curves: bool | None = None  # None leaves it to the method
    penalty: float | None = None
    mixture: float | None = None

    def __post_init__(self) -> None:
        if self.criterion is not None and not within(self.criterion, 0, 1e300):
            one_of("criterion", self.criterion, (*CRITERIA, "a penalty per coefficient, from 0"))
        for name, least in [("max_size", 0), ("top", 1), ("folds", 2), ("seed", 0)]:
            if (value := getattr(self, name)) is not None:
                check_whole(name, value, least)
        if self.time_limit is not None and not within(self.time_limit, 0, math.inf):
            raise OptionError(f"time_limit is a number of seconds, not {self.time_limit!r}.")
        for name in ("p_enter", "p_remove"):
            value = getattr(self, name)
            if value is not None and not within(value, 0, 1):
                raise OptionError(f"{name} is a probability from 0 to 1, not {value!r}.")
            if value is not None and not self.asked_criterion.by_tests:
                raise OptionError(f"{name} applies only to the criterion 'p'.")
        if not isinstance(self.curves, bool | None):
            raise OptionError(f"curves is True or False, not {self.curves!r}.")
        if self.penalty is not None and not within(self.penalty, 0, 1e100):
            raise OptionError(f"penalty is a number from 0, not {self.penalty!r}.")
        if self.mixture is not None and not within(self.mixture, 0, 1):
            raise OptionError(f"mixture is the lasso's share, from 0 to 1, not {self.mixture!r}.")
        if not isinstance(self.each_size, bool):
            raise OptionError("each_size is True or False; top says how many to keep of each size.")

    @property
    def asked_criterion(self) -> Criterion:
        """As far as it is known without the rows: the two defaults need the same of them."""
        return criterion_of(USUAL if self.criterion is None else self.criterion)

    @property
    def named(self) -> list[str]:
        """The terms that the constraints name."""
        listed = [self.include, self.needs, *self.groups.values(), *self.needs.values()]
        return [term for terms in listed for term in terms]

    @property
    def thresholds(self) -> tuple[float, float]:
        """To enter and to remove. Either one alone moves the other as far as it must."""
        enter = min(DEFAULT_P, self.p_remove or 1) if self.p_enter is None else self.p_enter
        return enter, max(DEFAULT_P, enter) if self.p_remove is None else self.p_remove


def terms_by_name(
    given: Mapping[str, Names] | None, option: str, example: str
) -> dict[str, tuple[str, ...]]:
    if given is not None and not isinstance(given, Mapping):
        raise OptionError(f"{option} maps a name to terms, as in {example}.")
    return {str(name): names(terms, option) for name, terms in (given or {}).items()}


def one_of(option: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices or " " in str(value):
        raise OptionError(f"{option} cannot be {value!r}. The choices are {listing(choices, 20)}.")
