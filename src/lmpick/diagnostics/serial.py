"""Serial correlation: the Durbin-Watson test, and the order in which residuals are correlated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from scipy import special

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.errors import DataError, OptionError
from lmpick.linalg.solve import Solution
from lmpick.model.record import Model
from lmpick.model.residuals import Residuals
from lmpick.passes.ordering import OrderedRows
from lmpick.passes.times import date_columns

EXACT_BELOW = 100  # rows
NODES = 15  # of the exact p-value's quadrature, as in R
CANCELLING = 1e7  # terms of this size leave fewer than eight digits in their alternating sum
CORRELATION = 0.2  # of neighbouring residuals; below this it hardly matters
ALPHA = 0.001  # a finding changes how a model is validated, so it must be rare on clean data
MOST_DATES = 4  # columns that are tried
ONE_WAY = 0.9  # the share of its steps that a sorted column takes in one direction
LONG_RUN = 200  # rows; a yes/no response that turns back less often was sorted in a few batches
PURPOSE = "The Durbin-Watson test"


@dataclass(frozen=True)
class SerialTest:
    """Against positive correlation between neighbouring residuals."""

    statistic: float
    p: float
    exact: bool
    order: str | None  # None for the rows' own

    @property
    def correlation(self) -> float:
        return 1 - self.statistic / 2


@dataclass(frozen=True)
class SerialCorrelation:
    """A correlation that is both large and significant."""

    test: SerialTest
    untimed: int = 0  # rows that have no time
    times: int = 0  # that differ


def durbin_watson(model: Model) -> SerialTest:
    model.family.require("durbin_watson", PURPOSE)
    if model.design.formula.absorbed:  # its distribution depends on every column
        raise OptionError(
            f"{PURPOSE} is not available with absorbed factors. Write them as terms, with factor()."
        )
    if model.exact:
        raise DataError("The fit is exact, so its residuals have no correlation to test.")
    return _tested(model, model.in_order(PURPOSE), shuffle_ties=False)


def serial_correlation(model: Model) -> SerialCorrelation | None:
    """In the model's `order`; without one, in that of a date in the data, or else of the rows.

    Rows of one time are shuffled, so that how a panel happens to be sorted counts for nothing.
    Its neighbouring rows are tried afterwards, since they may be of one unit.
    """
    if model.exact:
        return None
    data = model.data(PURPOSE)
    if data.dataset.options.order is not None:
        ordered = model.in_order(PURPOSE)
        if (found := _correlation(model, ordered)) or not ordered.statistics.repeats:
            return found
    elif found := dated_correlation(model):
        return found
    # Tables are often sorted by cluster, which does no harm.
    if data.dataset.options.cluster is not None:
        return None
    rows = OrderedRows(data.rows, model.design)
    neighbours = _correlation(model, rows)
    return None if neighbours is None or _sorted_by_response(model, rows) else neighbours


def dated_correlation(model: Model) -> SerialCorrelation | None:
    """The strongest in the order of any date in the data."""
    dated = [] if model.exact else filter(None, map(partial(_correlation, model), _by_dates(model)))
    return min(dated, key=lambda one: (one.untimed > 0, one.test.statistic), default=None)


def telling_order(model: Model) -> str | None:
    """The column by which to show the residuals; None for the rows' own order."""
    if (order := model.data(PURPOSE).dataset.options.order) is not None:
        return order
    if found := serial_correlation(model):
        return None if found.untimed else found.test.order
    dates = (rows.timeline for rows in _by_dates(model) if not rows.statistics.missing)
    return next((timeline.name for timeline in dates if timeline), None)


def autocorrelations(model: Model, rows: OrderedRows, lags: int) -> Floats:
    """Of the residuals, at lags from 1."""
    values = model.on_working_rows(partial(_residuals, model.solution, model.solution.rss**0.5))
    windows = rows.windows(values, 1, partial(_lagged_products, lags), lags, shuffle_ties=True)
    return windows.between(np.zeros((lags, 1)), np.zeros((0, 1)))


def _lagged_products(lags: int, values: Floats) -> Floats:
    return np.array([values[lags:, 0] @ values[lags - k : -k, 0] for k in range(1, lags + 1)])


def _by_dates(model: Model) -> Iterator[OrderedRows]:
    rows = model.data(PURPOSE).rows
    for name in islice(date_columns(rows), MOST_DATES):
        try:
            ordered = OrderedRows.by(rows, model.design, name)
            varies = len(ordered.statistics.times) > 1
        except DataError:  # nobody asked for this column, so its faults stop nothing
            continue
        if varies:
            yield ordered


def _correlation(model: Model, rows: OrderedRows) -> SerialCorrelation | None:
    """The size comes first, since it needs the residuals alone."""
    values = model.on_working_rows(partial(_residuals, model.solution, model.solution.rss**0.5))
    statistic = rows.windows(values, 1, _squared_steps, 1, shuffle_ties=True).total
    if statistic is None or 1 - statistic / 2 < CORRELATION:
        return None
    test = _tested(model, rows, shuffle_ties=True)
    if test.p >= ALPHA:
        return None
    if rows.timeline is None:
        return SerialCorrelation(test)
    return SerialCorrelation(test, rows.statistics.missing, len(rows.statistics.times))


def _sorted_by_response(model: Model, rows: OrderedRows) -> bool:
    """Sorting by the response correlates any residuals. In a true trend the fit keeps step too."""
    steps = rows.windows(
        model.on_working_rows(partial(_levels, model.solution)), 2, _directions, 1
    ).total
    assert steps is not None
    response, fitted = steps.max(axis=0) / steps.sum(axis=0).clip(1) >= ONE_WAY
    in_few_runs = steps[:, 0].min() < model.stats.n / LONG_RUN
    return bool((response or in_few_runs) and not fitted)


def _residuals(solution: Solution, unit: float, block: Block) -> Floats:
    residuals = block.residuals(solution) / unit
    return (residuals if block.weights is None else residuals * np.sqrt(block.weights))[:, None]


def _squared_steps(values: Floats) -> float:
    return float(np.sum(np.diff(values, axis=0) ** 2))


def _levels(solution: Solution, block: Block) -> Floats:
    return np.column_stack([block.y, solution.fitted(block.x) + block.offset])


def _directions(values: Floats) -> Floats:
    """For each column its steps up, and below them its steps down."""
    steps = np.diff(values, axis=0)
    return np.array([(steps > 0).sum(axis=0), (steps < 0).sum(axis=0)], dtype=np.float64)


def _basis_and_residuals(solution: Solution, unit: float, block: Block) -> Floats:
    rows = Residuals.of(solution, block)
    return np.column_stack([rows.basis[:, : len(solution.triangle)], rows.scaled / unit])


def _tested(model: Model, rows: OrderedRows, *, shuffle_ties: bool) -> SerialTest:
    """The statistic is e'Ae for residuals of length 1, where A takes second differences."""
    n, rank = model.stats.n, len(model.solution.triangle)  # a penalised model projects on nothing
    values = model.on_working_rows(
        partial(_basis_and_residuals, model.solution, model.solution.rss**0.5)
    )
    order = None if rows.timeline is None else rows.timeline.name
    # Absorbed factors are not allowed for. In rows sorted by one of them, p is then too large.
    if n < EXACT_BELOW and not model.triangle.absorbed:
        # A window as long as the data keeps every row.
        columns = rows.windows(values, rank + 1, _squared_steps, n, shuffle_ties=shuffle_ties).head
        statistic = _squared_steps(columns[:, -1])
        rest = np.linalg.qr(columns[:, :-1], mode="complete")[0][:, rank:]
        spectrum = np.linalg.svd(np.diff(rest, axis=0), compute_uv=False) ** 2
        spectrum = np.pad(spectrum, (0, n - rank - len(spectrum)))
        return SerialTest(statistic, _exact_p(spectrum, statistic), True, order)
    windows = rows.windows(values, rank + 1, _differences, 2, shuffle_ties=shuffle_ties)
    sums = windows.between(windows.head[:1], windows.tail[-1:])
    statistic, inner, curved = float(sums[rank, rank]), sums[:rank, :rank], sums[-1, :rank].sum()
    # The traces of MA and of its square, where M gives residuals.
    df, trace = n - rank, 2 * (n - 1) - np.trace(inner)
    squares = 2 * (3 * n - 4) - 2 * curved + np.sum(inner**2)
    variance = 2 * (squares - trace**2 / df) / (df * (df + 2))
    p = special.ndtr((statistic - trace / df) / variance**0.5) if df > 1 else 1.0
    return SerialTest(statistic, float(p), False, order)


def _differences(values: Floats) -> Floats:
    """Over windows of three rows: V'AV, and below it the squared length of each column of AV."""
    steps = np.diff(values, axis=0)
    return np.vstack([steps[1:].T @ steps[1:], np.sum(np.diff(steps, axis=0) ** 2, axis=0)])


def _exact_p(spectrum: Floats, statistic: float) -> float:
    """The chance that the sum of (eigenvalue - statistic) χ² is negative, by Pan's method (1964).

    It is an alternating sum of integrals between pairs of the eigenvalues on one side of the
    statistic. The side with fewer is used, and each integral is by Gauss and Chebyshev's rule.
    """
    shifted = np.sort(spectrum) - statistic
    if shifted[-1] - shifted[0] < 1e-9:  # the statistic can take no other value
        return 1.0
    below = np.sum(shifted < 0) < np.sum(shifted > 0)
    shifted = shifted if below else -shifted[::-1]
    count, terms = int(np.sum(shifted < 0)), []
    nodes = np.cos((np.arange(NODES) + 0.5) * np.pi / NODES)
    for first in range(0, count, 2):
        paired = first + 1 < count
        low, high = shifted[first], shifted[first + 1] if paired else 0.0
        points = (low + high + (high - low) * nodes) / 2
        others = np.delete(shifted, range(first, first + 1 + paired))
        ratios = np.abs(points[:, None] / (points[:, None] - others))
        terms.append(np.sqrt(ratios.prod(axis=1)).mean())
    chance = sum(terms[::2]) - sum(terms[1::2]) if sum(terms) < CANCELLING else _inverted(shifted)
    return float(np.clip(chance if below else 1 - chance, 0, 1))


def _inverted(weights: Floats) -> float:
    """The chance that a weighted sum of χ² is negative, from its characteristic function.

    This is Imhof's integral, over log u, where the trapezoidal rule converges geometrically.
    """
    step = 0.02
    products = np.exp(np.arange(-40, 10, step))[:, None] * weights
    angle, size = np.arctan(products).sum(axis=1) / 2, np.log1p(products**2).sum(axis=1) / 4
    return float(0.5 - step * np.sum(np.sin(angle) * np.exp(-size)) / np.pi)
