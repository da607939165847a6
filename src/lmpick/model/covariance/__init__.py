"""Kinds of robust covariance. Each file here adds its own in a dict, `COVARIANCES`."""

from dataclasses import replace

from lmpick.errors import OptionError, listing
from lmpick.model.covariance.base import Covariance
from lmpick.model.covariance.clustered import clustered
from lmpick.model.record import Model, classical
from lmpick.passes.options import ModelOptions
from lmpick.registry import collected

REGISTRY: dict[str, Covariance] = collected(__name__, "COVARIANCES")
NO_ERROR = 1e-9  # a robust error that is this share of the classical one is rounding


def checked_covariance(options: ModelOptions) -> ModelOptions:
    """The options, with the kind of covariance under its registered name."""
    robust = None if options.robust is None else _registered(options.robust)
    if options.cluster is not None and robust not in (None, "HC1"):
        raise OptionError(
            f"cluster cannot be combined with robust={robust!r}. Clustered errors are of the kind "
            "HC1, and already allow for unequal variance and any correlation within a cluster."
        )
    if options.lags is not None and (robust is None or not REGISTRY[robust].takes_lags):
        raise OptionError('lags is for Newey-West errors. Add robust="HAC" (--robust HAC).')
    return replace(options, robust=robust)


def with_own_covariance(model: Model, options: ModelOptions) -> Model:
    """A model just estimated, with the covariance that its options ask for."""
    if options.cluster is not None:
        qty, note = clustered(model)
        return _under(model, Covariance("clustered", lambda _: qty, lambda _: note))
    return with_covariance(model, options.robust)


def with_covariance(model: Model, robust: str | None) -> Model:
    """The model whose every error, test and interval is of this kind; None leaves it as it is."""
    if robust is None:
        return model
    kind = REGISTRY[_registered(robust)]
    return model if model.covariance == kind.label else _under(model, kind)


def _under(model: Model, kind: Covariance) -> Model:
    qty, usual = kind.qty(model), classical(model.solution, model.triangle)
    qty = replace(qty, floor=NO_ERROR * usual.scale / qty.scale)
    model = replace(model, qty=qty, covariance=kind.label)
    return replace(model, covariance_note=kind.note(model))


def _registered(robust: object) -> str:
    if not isinstance(robust, str) or robust.upper() not in REGISTRY:
        raise OptionError(f"robust is one of {listing(REGISTRY, 10)}, not {robust!r}.")
    return robust.upper()
