"""The options of a model, which `fit` and `select` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from lmpick.arguments import check_whole
from lmpick.errors import OptionError


@dataclass(frozen=True)
class ModelOptions:
    """They have the names, the meanings and the defaults of the arguments of `lp.fit`."""

    family: str | None = None  # None leaves it to the kind of the response
    firth: bool = False
    weights: str | None = None  # a column, or else an expression
    subset: str | None = None  # an expression
    missing: str = "complete"
    rare: int | None = None
    clamp: bool = False
    robust: str | None = None
    lags: int | None = None
    cluster: str | Sequence[str] | None = None
    order: str | None = None

    def __post_init__(self) -> None:
        if self.missing not in ("complete", "fill", "regain"):
            raise OptionError(
                f"missing cannot be {self.missing!r}. "
                "The choices are complete and fill, and in a search regain."
            )
        for name in ("firth", "clamp"):
            if not isinstance(value := getattr(self, name), bool):
                raise OptionError(f"{name} is True or False, not {value!r}.")
        for name, least in [("rare", 1), ("lags", 0)]:
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_whole(name, value, least))

    @property
    def clusters(self) -> tuple[str, ...]:
        if isinstance(self.cluster, list | tuple):
            return tuple(self.cluster)
        return () if self.cluster is None else (cast(str, self.cluster),)

    @property
    def first_cluster(self) -> str | None:
        """The one whose rows stay together in folds and resamples."""
        return next(iter(self.clusters), None)

    @property
    def regains(self) -> bool:
        """Whether each model has all the rows that are complete for it."""
        return self.missing == "regain"
