"""Least squares."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.response import BackTransform
from lmpick.distributions import f_test
from lmpick.model.families.base import Family, Statistics, Totals
from lmpick.model.measures import Linearised, Measure, Tally, mean_of, ratio, share_explained
from lmpick.tables import defined

RMSE = Measure("rmse", "RMSE", partial(mean_of, "squared"), root=True)
MAE = Measure("mae", "mean absolute error", partial(mean_of, "absolute"))


def _r_squared(tally: Tally) -> Linearised:
    total = tally.products("beyond²", "beyond", "beyond", centred=tally.centred)
    return share_explained(tally["squared"], total)


def _calibration_slope(tally: Tally) -> Linearised:
    return ratio(tally.products("fit·y", "fit", "y"), tally.products("fit²", "fit", "fit"))


@dataclass(frozen=True)
class Gaussian(Family):
    name = "gaussian"
    title = "Least squares"
    is_linear = True
    known_dispersion = False
    inverse_link = BackTransform()
    mean_name = "mean"
    ratio = "ratio"
    offers = frozenset(
        {"box_cox", "breusch_pagan", "durbin_watson", "prediction_intervals", "normal_errors"}
        | {"press", "cp", "adj_r2", "simultaneous", "randomise", "absorbing", "sums_of_squares"}
    )
    measures = (RMSE, MAE, Measure("r_squared", "R²", _r_squared))
    summary = (
        "Residual standard error {sigma} on {df_residual} degrees of freedom",
        "R² {r_squared}, adjusted R² {adj_r_squared}{uncentred}",
    )
    in_brief = "R² {r_squared}, adjusted R² {adj_r_squared}"
    deviance_name = "rss"
    compared = ("sigma", "r_squared", "adj_r_squared")
    ranked = ("r_squared", "adj_r_squared", "cp")
    for_papers: ClassVar = {"R²": "{r_squared:.3f}", "Adjusted R²": "{adj_r_squared:z.3f}"}

    @property
    def calibration(self) -> Measure:
        return Measure("calibration_slope", "calibration slope", _calibration_slope)

    def statistics(self, totals: Totals) -> Statistics:
        """As in R: without an intercept R² and F are uncentred, and the criteria count σ².

        `extract_aic` and `extract_bic` are on the scale of `step`.
        """
        n, size, df_residual, rss = totals.n, totals.size, totals.df_residual, totals.deviance
        explained = max(totals.explained, 0.0) if size else 0.0
        total, variance = rss + explained, rss / df_residual if df_residual else math.nan
        f, f_p = f_test(explained, size, rss, df_residual)
        fitted = n - df_residual
        parameters = fitted + 1  # with the error variance
        deviance = n * math.log(rss / n) if rss else -math.inf
        log_lik = (totals.constant - deviance - n * (math.log(2 * math.pi) + 1)) / 2
        corrected = n / (n - parameters - 1) if n > parameters + 1 else math.nan
        overall, centred = totals.unabsorbed or total, totals.intercept or bool(totals.unabsorbed)
        return Statistics(
            n=n,
            rank=fitted,
            df_residual=df_residual,
            rss=rss,
            sigma=math.sqrt(variance),
            r_squared=1 - rss / overall if totals.unabsorbed else explained / total,
            adj_r_squared=1 - variance / (overall / (n - centred)),
            **({"within_r_squared": explained / total} if totals.unabsorbed else {}),
            f=defined(float(f)),
            df_model=size or None,
            f_p=defined(float(f_p)),
            log_lik=defined(log_lik),
            aic=defined(2 * parameters - 2 * log_lik),
            bic=defined(math.log(n) * parameters - 2 * log_lik),
            extract_aic=defined(deviance + 2 * fitted),
            extract_bic=defined(deviance + math.log(n) * fitted),
            aicc=defined(2 * parameters * corrected - 2 * log_lik),
        )

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        return (y - eta) ** 2

    def losses(self, y: Floats, eta: Floats, null: Floats) -> dict[str, Floats]:
        residuals, beyond = y - eta, y - null
        return {
            "squared": residuals**2,
            "absolute": np.abs(residuals),
            "beyond": beyond,
            "beyond²": beyond**2,
            "y": y,
            "fit": eta,
            "fit²": eta**2,
            "fit·y": eta * y,
        }


GAUSSIAN = Gaussian()
FAMILIES = {GAUSSIAN.name: GAUSSIAN}
