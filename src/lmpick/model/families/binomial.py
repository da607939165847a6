"""Logistic regression: a yes/no response, or the share of some trials that succeeded."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from lmpick.arrays import Bools, Floats
from lmpick.design.block import Block
from lmpick.design.response import BackTransform
from lmpick.model.families.base import Totals
from lmpick.model.families.generalised import R_SQUARED, SUREST, Derivatives, Generalised
from lmpick.model.measures import Linearised, Measure, Tally, mean_of
from lmpick.search.loss import Loss


def _auc(tally: Tally) -> Linearised:
    """The chance that an event is ranked above a non-event, with ties counted as a half."""
    values, influences = [], []
    for eta, y, weights, groups in tally.points_by_model():
        ranks = np.unique(eta, return_inverse=True)[1]
        events, others = weights * y / (weights @ y), weights * (1 - y) / (weights @ (1 - y))
        tied_events, tied_others = np.bincount(ranks, events), np.bincount(ranks, others)
        below = (tied_others.cumsum() - tied_others / 2)[ranks]
        above = 1 - (tied_events.cumsum() - tied_events / 2)[ranks]
        values.append(area := events @ below)
        each = events * (below - area) + others * (above - area)
        influences.append(np.bincount(groups.astype(np.int64), each))
    return np.array(values), np.array(influences)


@dataclass(frozen=True)
class Binomial(Generalised):
    name = "binomial"
    title = "Logistic regression"
    inverse_link = BackTransform(curve="logistic")
    ratio = "odds ratio"
    mean_name = "probability"
    allowed = "between 0 and 1"
    offers = frozenset({"firth", "events", "overdispersion"})
    measures = (
        Measure("log_loss", "log loss", partial(mean_of, "log loss")),
        Measure("brier", "Brier score", partial(mean_of, "squared")),
        Measure("auc", "AUC", _auc, needs_points=True, of_a_constant=0.5),
        R_SQUARED,
    )
    summary = (Generalised.summary[0], "R² {r_squared} (of the deviance)")

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        """All from the smaller of the two probabilities, so that neither tail loses digits."""
        size, missed = np.abs(eta), y - ~np.signbit(eta)
        odds = np.exp(-size)
        larger = 1 / (1 + odds)
        smaller = odds * larger
        deviance = 2 * (np.log1p(odds) + np.abs(missed) * size)
        if ((y > 0) & (y < 1)).any():
            deviance -= 2 * (special.entr(y) + special.entr(1 - y))
        return Derivatives(deviance, missed + np.copysign(smaller, eta), smaller * larger)

    def outside(self, y: Floats) -> Bools:
        return (y < 0) | (y > 1)

    def constant(self, block: Block) -> float:
        (shares,) = (block.y * (1 - block.y)).nonzero()
        y, weights = block.y[shares], 1.0 if block.weights is None else block.weights[shares]
        trials = weights if block.trials is None else block.trials[shares]
        ways = -np.log1p(trials) - special.betaln(trials * y + 1, trials * (1 - y) + 1)
        return float(np.sum(weights * (ways / trials - special.entr(y) - special.entr(1 - y))))

    def loss(self, y: Floats, weights: Floats, offset: Floats) -> Loss:
        return Loss(weights * y, weights, offset, poisson=False)

    def link(self, mean: float) -> float:
        return float(self.scored(special.logit(mean)))

    def ends(self, y: Floats) -> Floats:
        return np.asarray((y == 1).astype(np.float64) - (y == 0))

    def scored(self, eta: Floats) -> Floats:
        return np.asarray(np.clip(eta, -SUREST, SUREST))

    def losses(self, y: Floats, eta: Floats, null: Floats) -> dict[str, Floats]:
        deviance, p = self.deviances(y, eta), special.expit(eta)
        return {
            "deviance": deviance,
            "null deviance": self.deviances(y, null),
            "log loss": deviance / 2 + special.entr(y) + special.entr(1 - y),
            "squared": y * (1 - p) ** 2 + (1 - y) * p**2,
        }

    def cumulative(self, y: Floats, eta: Floats, trials: Floats | float) -> Floats:
        events = whole_or_nan(y * trials) + np.array([[-1.0], [0.0]])
        others, chance = whole_or_nan(trials + 0 * y) - events, special.expit(-eta)
        within = np.where(others <= 0, 1.0, special.betainc(others, events + 1, chance))
        return np.where(events < 0, 0.0, within)

    def tests_dispersion(self, totals: Totals, robust: bool) -> bool:
        # With one trial a row the constant is zero, and the dispersion says nothing.
        return bool(totals.constant) and not robust

    def overdispersion(self, totals: Totals, robust: bool) -> str:
        if self.tests_dispersion(totals, robust) and overdispersed(totals):
            return (
                f"The shares vary {self.statistics(totals).dispersion:.3g} times as much as "
                "binomial ones would, so the standard errors are too small. "
                'Use robust="HC0" (--robust HC0).'
            )
        return ""


def whole_or_nan(values: Floats) -> Floats:
    return np.where(np.abs(values - np.rint(values)) < 1e-6, np.rint(values), np.nan)


def overdispersed(totals: Totals) -> bool:
    """By enough to matter, and by more than chance would."""
    df, pearson = totals.df_pearson, totals.pearson
    large = df > 0 and pearson > 1.25 * df and special.chdtrc(df, pearson) < 0.001
    return bool(large and totals.dispersion_p < 0.01)


BINOMIAL = Binomial()
FAMILIES = {BINOMIAL.name: BINOMIAL}
