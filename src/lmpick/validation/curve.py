"""The validated loss along a procedure's path, and the procedure that chooses by it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.linalg.rank import scaled
from lmpick.model.fitted import Fitted
from lmpick.model.sample import Sample
from lmpick.passes.workers import one_blas_thread
from lmpick.tables import table
from lmpick.validation.folds import Fold, in_each
from lmpick.validation.procedure import Chosen, Path, Procedure
from lmpick.validation.schemes import Scheme, in_folds
from lmpick.validation.scoring import averaged, summary


@dataclass(frozen=True)
class Curve:
    table: pl.DataFrame  # the path's labels, then the columns of `summary`
    path: Path  # on all the rows
    loss: Floats  # the family's first measure before any root
    std_error: Floats
    unproven: int  # paths that the time limit cut short
    chosen: int | None = None


@one_blas_thread()
def curve_of(
    scheme: Scheme, procedure: Procedure, seconds: float | None, *, brief: bool = False
) -> Curve:
    sample = scheme.sample
    job = partial(_path, procedure.for_folds_of(sample))
    own, *paths = every = in_each(job, sample, [Fold(0, -1, sample), *scheme.folds], seconds)
    reach = min((path.points[-1] for path in paths if not path.complete), default=np.inf)
    points = [point for point in own.points if point <= reach] or own.points[:1]
    fits = [[path.at(point) for point in points] for path in paths]
    tallies = scheme.score(scheme.trials(fits, own.fits[: len(points)]), brief=brief)
    figures = summary(tallies, sample.family, scheme.constant(fits))
    return Curve(
        table({own.labels.name: own.labels[: len(points)], **figures}),
        own,
        *averaged(sample.family.measures[0], tallies.of(apparent=False)),
        unproven=sum(path.cut_short for path in every),
    )


def _path(procedure: Procedure, fold: Fold, seconds: float | None) -> Path:
    path = procedure.path(fold.training, seconds)
    return path if fold.number < 0 else replace(path, details=None)


@dataclass(frozen=True)
class CrossValidated(Procedure):
    """Takes the point of another procedure's path that predicts best. Its details are a `Curve`."""

    inner: Procedure
    folds: int | None = None
    seed: int = 0
    one_standard_error: bool = True  # take the simplest model within that of the best

    @property
    def needs_rows(self) -> bool:
        return True

    def choose(self, sample: Sample, seconds: float | None) -> Chosen:
        scheme = in_folds(sample, self.inner, self.folds, 1, self.seed)
        curve = curve_of(scheme, self.inner, seconds, brief=True)
        least, triangle = int(np.nanargmin(curve.loss)), sample.triangle
        reach = curve.loss[least] + self.one_standard_error * np.nan_to_num(curve.std_error[least])
        exact = scaled(triangle.take([]), sample.design.formula.intercept).exact_rss
        place = int(np.argmax(curve.loss <= reach * (1 + 1e-12) + exact / triangle.r[0, 0] ** 2))
        return Chosen(curve.path.fits[place], curve.unproven > 0, replace(curve, chosen=place))

    def path(self, sample: Sample, seconds: float | None) -> Path:
        return self.inner.path(sample, seconds)

    def for_folds_of(self, sample: Sample) -> "CrossValidated":
        return replace(self, inner=self.inner.for_folds_of(sample))

    def recoded(self, chosen: Chosen, sample: Sample) -> Fitted:
        return self.inner.recoded(chosen, sample)
