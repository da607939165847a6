"""The blend: the weighted mean of a lasso, a ridge fit, and a fit under a heavy-tailed prior.

The lasso does well where few columns matter, and the ridge where many matter a little. The third
learns which of the two the data are like. Weights that were learned from folds did no better.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lmpick.arrays import Floats, Ints
from lmpick.design.design import Design
from lmpick.formula.syntax import Call
from lmpick.model.sample import Sample
from lmpick.search.penalised.bayes import Evidence
from lmpick.selection.curves import straight_terms
from lmpick.selection.penalised.folds import InnerFolds
from lmpick.selection.penalised.net import ElasticNet, Shrinkage, Shrunk
from lmpick.selection.penalised.problem import Moments, Problem, Standard
from lmpick.validation.procedure import Path

LASSO, RIDGE, HEAVY_TAILED = 0.25, 0.25, 0.5
ROUNDS = 3  # of linearising at the blend so far, in a family that iterates
STEPS = 10  # of each search for variances
BENDS = (0.25, 0.125, 0.08)  # the variance of each column of a curve at the start, over a number's
NUMBER, LEVEL, MISSING, PRODUCT, BEND = range(5)  # kinds of column; each bend is one of its own


@dataclass(frozen=True)
class Blend(Shrinkage):
    def shrunk(self, problem: Problem, folds: InnerFolds | None, *, by_fold: bool) -> Shrunk:
        assert folds is not None
        lasso = ElasticNet(self.forced).shrunk(problem, folds, by_fold=True)
        assert lasso.tuning is not None
        assert lasso.by_fold is not None
        problem, line, dispersion = lasso.problem, lasso.line, None
        if not problem.family.is_linear:  # counts may vary more than their family says
            loss = lasso.tuning.table[lasso.tuning.chosen, 2]
            least = 1.0 if problem.likelihood.response.whole else 1e-300  # else any unit may be its
            dispersion = max(least, loss) if "counts" in problem.family.offers else 1.0
        priors = _Priors.of(problem.design, problem.standard, dispersion)
        for _ in range(1 if problem.family.is_linear else ROUNDS):
            rest, priors = priors.fit(problem.standard, problem.moments(line), learn=True)
            line = LASSO * lasso.line + rest
        if not by_fold:
            return Shrunk(problem, line, None)
        pairs = zip(folds.standards, folds.moments(), strict=True)
        rests = [priors.fit(standard, moments, learn=False)[0] for standard, moments in pairs]
        return Shrunk(problem, line, None, by_fold=LASSO * lasso.by_fold + rests)

    def path(self, sample: Sample, seconds: float | None) -> Path:
        fit = self.choose(sample, seconds).fit
        return Path([0.0], [fit], pl.Series("size", [fit.size]))


@dataclass(frozen=True)
class _Priors:
    """Each array has an entry for the intercept, and one for each column."""

    variances: Floats  # of the coefficients as the penalty scales them
    kinds: Ints
    sources: Ints  # the term that a column belongs to; for a curve's, the straight term
    dispersion: float | None

    @staticmethod
    def of(design: Design, standard: Standard, dispersion: float | None) -> "_Priors":
        """Levels have one variance in the response's units, so a rare one is shrunk the most."""
        formula, straight = design.formula, straight_terms(design.formula)
        live, costs = standard.scales > 0, standard.layout.costs
        shares = (
            4 / np.where(live, standard.scales, 1.0) ** 2
        )  # 1 for an indicator of half the rows
        variances, (kinds, sources) = np.ones(len(live)), np.zeros((2, len(live)), np.int64)
        for position, (term, span) in enumerate(zip(formula.terms, design.spans, strict=True)):
            own, node = slice(span.start + 1, span.stop + 1), formula.variables[term[0]]
            sources[own] = position if straight.get(position, -1) < 0 else straight[position]
            if position in straight:
                kinds[own] = BEND + np.arange(len(span))
                variances[own] = BENDS[: len(span)] * costs[own] ** 2
            elif len(term) > 1:
                kinds[own], variances[own] = PRODUCT, BENDS[0]
            elif isinstance(node, Call) and node.function == "is.na":
                kinds[own], variances[own] = MISSING, shares[own]
            elif term[0] in design.factors and (levels := live[own].sum()) > 1:
                # The two columns of two levels are one number, twice.
                kinds[own], variances[own] = (LEVEL, shares[own]) if levels > 2 else (NUMBER, 0.5)
        return _Priors(variances / max(live.sum() - 1, 1), kinds, sources, dispersion)

    def fit(self, standard: Standard, moments: Moments, *, learn: bool) -> tuple[Floats, "_Priors"]:
        """The ridge's and the heavy-tailed fit's part in the blend.

        To `learn` is to set the variance of each kind of column. Those few serve every fold.
        """
        quadratic, cross = standard.quadratic(moments.squares), moments.cross / standard.weight
        own, means, learned = quadratic.penalised, np.zeros(len(quadratic.penalised)), self
        if len(own):
            free = cross[quadratic.free]
            total = moments.total / standard.weight - float(free @ quadratic.inverse @ free)
            rows = max(standard.n - quadratic.rank, 1)
            dispersion = self.dispersion and self.dispersion * standard.n / standard.weight
            evidence = Evidence(
                quadratic.squares, quadratic.reduced(cross), total, rows, dispersion
            )
            variances = self.variances[own]
            if learn:
                variances = evidence.ridge(variances, 0 * own, 1e-3, STEPS)[1]
                variances = evidence.ridge(variances, self.kinds[own], 0.5, STEPS)[1]
                learned = replace(self, variances=self.variances.copy())
                learned.variances[own] = variances
            ridge = evidence.ridge(variances, self.sources[own], 1.0, STEPS)[0]
            means = RIDGE * ridge + HEAVY_TAILED * evidence.heavy_tailed(variances)
        return quadratic.restored((1 - LASSO) * cross, means[None])[0], learned
