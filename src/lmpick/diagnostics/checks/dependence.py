"""Checks that the rows are independent."""

import shlex
from collections.abc import Iterator

import numpy as np

from lmpick.diagnostics.checks.base import Check, Examination, Finding, p_text
from lmpick.diagnostics.serial import serial_correlation
from lmpick.errors import listing, quoted
from lmpick.model.covariance.clustered import largest_shares

DOMINANT = 0.5  # of the information about a coefficient
FEWEST_CLUSTERS = 10  # with fewer, the summary's own warning says enough
MOST_WEIGHED = 50  # coefficients


def _clusters(seen: Examination) -> list[Finding]:
    if (found := seen.clusters) is None:
        return []
    name = found.column
    alike = f"Residuals are alike within the {found.levels:,} levels of {name}"
    if found.absorbed:
        alike += ", from each row to the next, although the model fits each level's mean"
    message = (
        f"{alike} (r = {found.correlation:.2f}, {p_text(found.p)}), so the rows are not "
        f"independent, and standard errors tend to be too small. Use clustered errors: "
        f"cluster={quoted(name)} (--cluster {shlex.quote(name)})."
    )
    return [Finding("clustered", message, found.correlation, found.p, (name,))]


def _dominant_cluster(seen: Examination) -> Iterator[Finding]:
    """The levels of a larger factor are left out, since one may well be a single cluster."""
    model, design = seen.model, seen.model.design
    kept = {column: place for place, column in enumerate(model.solution.kept.tolist())}
    places = {
        label: kept[span.start] + model.intercept
        for label, span in zip(design.formula.labels, design.spans, strict=True)
        if len(span) == 1 and span.start in kept
    }
    if not (labels := list(places)[:MOST_WEIGHED]):
        return
    for kind, name in enumerate(seen.options.clusters):
        shares, count = largest_shares(model, [places[label] for label in labels], kind)
        if count < FEWEST_CLUSTERS or shares.max() <= DOMINANT:
            continue
        terms = tuple(labels[i] for i in np.argsort(-shares) if shares[i] > DOMINANT)
        yield Finding(
            "dominant_cluster",
            f"One {name} has {'up to ' * (len(terms) > 1)}{shares.max():.0%} "
            f"of the information about {listing(terms)}, as when only one cluster is "
            "treated. A clustered error cannot show that cluster's own variation, so it can be "
            "far too small. Do not rely on such a p-value.",
            float(shares.max()),
            terms=terms,
        )


def _serial(seen: Examination) -> Iterator[Finding]:
    if (found := serial_correlation(seen.model)) is None:
        return
    test, options, clustered = found.test, seen.options, seen.clusters is not None
    if clustered and test.order is None:  # the rows are sorted by cluster
        return
    order = f"in the order of {test.order}" if test.order else "in neighbouring rows"
    wanted = []
    if options.robust != "HAC" and options.cluster is None and not clustered:
        wanted.append('robust="HAC" for errors that allow for it')
    if options.order is None and test.order is None:
        wanted.append("order= with the column of times, so that validation holds out the future")
    elif options.order is None and wanted:  # validation finds the date by itself
        wanted.append(f"order={quoted(test.order or '')} to put the rows in order for them")
    advice = f"use {', and '.join(wanted)}." if wanted else ""
    if test.order is None and options.order is not None:
        advice = "If the rows come in groups, use cluster=."
    elif test.order is None:
        advice = f"If the rows are in time order, {advice} If they come in groups, use cluster=."
    elif not wanted:
        advice = "A trend, a season or a lagged term may be missing."
    yield Finding(
        "serial_correlation",
        f"The residuals are correlated {order} (r = {test.correlation:.2f}, Durbin-Watson "
        f"{test.statistic:.2f}, {p_text(test.p)}), so the rows say less than independent ones "
        f"would. {advice[0].upper()}{advice[1:]}",
        test.statistic,
        test.p,
    )


CHECKS = {
    "dominant_cluster": Check(
        _dominant_cluster,
        8,
        "The evidence on {terms} comes mostly from one cluster, so it is weaker than it seems.",
        possible=lambda seen: seen.options.cluster is not None,
    ),
    "serial_correlation": Check(
        _serial,
        12,
        "Misses come in runs, so the data hold less evidence than it seems.",
        "serial correlation",
    ),
    "clustered": Check(
        _clusters,
        13,
        "Rows with the same {terms} are alike, so they hold less evidence than it seems.",
        "clusters",
        possible=lambda seen: seen.options.cluster is None,
    ),
}
