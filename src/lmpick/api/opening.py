"""From the arguments that `fit` and `select` share to a data set that carries them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lmpick.design.design import MASK, WEIGHT_ARRAY
from lmpick.errors import OptionError
from lmpick.formula.parser import parse
from lmpick.formula.syntax import Name, quote_name, spell
from lmpick.model.covariance import checked_covariance
from lmpick.model.families import named_family
from lmpick.passes.dataset import Dataset, check_column
from lmpick.passes.options import ModelOptions
from lmpick.passes.supplied import supplemented


def with_options(dataset: Dataset, options: ModelOptions, weights: Any, subset: Any) -> Dataset:
    """The weights and the subset may be values that come beside the data."""
    if options.order is not None:
        check_column(dataset.source, options.order, "order")
    options = replace(options, cluster=_cluster(dataset, options.clusters))
    named_family(options)  # a wrong name is refused before any row is read
    dataset = replace(dataset, options=checked_covariance(options))
    if weights is not None:
        dataset = _weighted(dataset, weights)
    if subset is None:
        return dataset
    if isinstance(subset, str):
        dataset, text = _expression(dataset, subset, "subset")
    else:
        source = supplemented(dataset.source, MASK, subset, "logical", dataset.workers)
        dataset, text = replace(dataset, source=source), quote_name(MASK)
    return dataset.restricted(text)


def _cluster(dataset: Dataset, given: Sequence[str]) -> str | tuple[str, ...] | None:
    """One column, or two. In one text they are joined by a comma or a plus, as in fixest."""
    names: list[str] = []
    for text in given:
        joined = isinstance(text, str) and text not in dataset.source.names
        for name in re.split(r"\s*[,+]\s*", text.lstrip("~ ")) if joined else [text]:
            check_column(dataset.source, name, "cluster")
            names += [name] * (name not in names)
    if len(names) > 2:
        raise OptionError(f"cluster takes one column or two, and not {len(names)}.")
    return tuple(names) if len(names) == 2 else next(iter(names), None)


def _weighted(dataset: Dataset, weights: Any) -> Dataset:
    if not isinstance(weights, str):
        source = supplemented(dataset.source, WEIGHT_ARRAY, weights, "number", dataset.workers)
        return replace(dataset, source=source).with_options(weights=WEIGHT_ARRAY)
    if weights in dataset.source.names or not re.search(r"[-+*/^(`<>=!]", weights):
        check_column(dataset.source, weights, "weights")
        return dataset.with_options(weights=weights)
    dataset, text = _expression(dataset, weights, "weights")
    node = parse(text).predictors
    return dataset.with_options(weights=node.name if isinstance(node, Name) else text)


def _expression(dataset: Dataset, given: str, option: str) -> tuple[Dataset, str]:
    """The expression as R would spell it."""
    text, notes = dataset.recased(quote_name(given) if given in dataset.source.names else given)
    formula = parse(text)
    if formula.response is not None:
        raise OptionError(f"{option} is one expression, with no '~'.")
    dataset.check_names([formula.predictors])
    return replace(dataset, notes=(*dataset.notes, *notes)), spell(formula.predictors)
