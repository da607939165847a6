"""lmpick's searches as scikit-learn estimators. They need the extra `lmpick[sklearn]`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import expit

import lmpick as lp
from lmpick.arrays import Bools, Floats
from lmpick.diagnostics.events import separation_note
from lmpick.errors import listing, warn
from lmpick.formula.syntax import quote_name
from lmpick.model.families import FOR_EVENTS
from lmpick.model.predict import Request
from lmpick.model.saved import without_rows
from lmpick.model.separation import FAR
from lmpick.passes.dot import names_an_identifier
from lmpick.results.penalised import fit_of
from lmpick.selection.curves import curved
from lmpick.selection.procedures import IMPLIED
from lmpick.show.views.model import CUT_SHORT
from lmpick.sources.names import row_name_column

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ImportError("lmpick.sklearn needs scikit-learn: pip install 'lmpick[sklearn]'") from error

__all__ = ["SubsetClassifier", "SubsetRegressor", "SubsetSelector"]

Features = str | int | Iterable[str | int]


class SearchError(lp.LmpickError, ValueError):
    """scikit-learn expects bad input to raise a ValueError."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except lp.LmpickError as error:
        raise SearchError(str(error)) from error


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        method: str = "best",
        criterion: str | float | None = None,
        *,
        family: str | None = None,
        firth: bool = False,
        curves: bool | None = None,
        clamp: bool | None = None,
        penalty: float | None = None,
        mixture: float | None = None,
        include: Features | None = None,
        groups: Mapping[str, Features] | None = None,
        needs: Mapping[str | int, Features] | None = None,
        max_size: int | None = None,
        missing: str | None = None,
        rare: int | None = None,
        unseen: str | None = None,
        fit_intercept: bool = True,
        time_limit: float | None = 60,
        p_enter: float | None = None,
        p_remove: float | None = None,
        folds: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.method = method
        self.criterion = criterion
        self.family = family
        self.firth = firth
        self.curves = curves
        self.clamp = clamp
        self.penalty = penalty
        self.mixture = mixture
        self.include = include
        self.groups = groups
        self.needs = needs
        self.max_size = max_size
        self.missing = missing
        self.rare = rare
        self.unseen = unseen
        self.fit_intercept = fit_intercept
        self.time_limit = time_limit
        self.p_enter = p_enter
        self.p_remove = p_remove
        self.folds = folds
        self.seed = seed
        self.threads = threads

    def fit(self, X: Any, y: Any) -> Self:
        """Search the columns of X, and fit the chosen ones."""
        numeric = not isinstance(self, ClassifierMixin)
        if _is_mixed(X):
            y = validate_data(self, y=y, y_numeric=numeric)
            validate_data(self, X, skip_check_array=True)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(
                self, X, y, y_numeric=numeric, ensure_min_samples=2, **self._array_checks
            )
        with _as_value_errors():
            Request(unseen=self.unseen)
            self.selection_ = self._select(X, self._response(y))
            fit = self.selection_.fit
            if fit.record.cut_short:
                warn(f"{CUT_SHORT} Raise time_limit.")
            if separated := separation_note(fit.record):
                warn(separated)
            quantiles, averaging = np.array(fit.residual_quantiles), self.unseen == "average"
            self.model_ = fit_of(without_rows(fit.record, quantiles, for_unseen=averaging))
        design, intercept = self.model_.record.design, bool(self.fit_intercept)
        # Under separation these are finite, and so large that every mean is at its limit.
        estimates = replace(self.model_.record.fitted, limits=None).coefficients[1 - intercept :]
        slopes = {}
        for label, span in zip(design.formula.labels, design.spans, strict=True):
            # A logical's one column is its slope, as it is in a frame of numbers.
            plain = len(span) == 1 and design.codings[label].levels in (None, ("FALSE", "TRUE"))
            slopes[label] = estimates[intercept + span.start] if plain else np.nan
        slopes |= dict.fromkeys(curved(design), np.nan)
        labels = [quote_name(name) for name in self._names]
        self.support_: Bools = np.array([label in slopes for label in labels])
        self.intercept_: Any = float(estimates[0]) if intercept else 0.0
        self.coef_: Floats = np.array([slopes.get(label, 0.0) for label in labels])
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._fills
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A saved estimator leaves its training rows behind, and with them `selection_`."""
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name != "selection_"}

    @property
    def _names(self) -> list[str]:
        numbered = [f"x{place}" for place in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))

    @property
    def _fills(self) -> bool:
        return (self.missing or IMPLIED.get(str(self.method), {}).get("missing")) == "fill"

    @property
    def _array_checks(self) -> dict[str, Any]:
        finite = "allow-nan" if self._fills else True
        return {"dtype": np.float64, "ensure_all_finite": finite}

    def _response(self, y: Any) -> Floats:
        return np.asarray(y, dtype=np.float64)

    @property
    def _family(self) -> str | None:
        return self.family

    def _linear_predictor(self, X: Any) -> Floats:
        check_is_fitted(self, "coef_")
        schema = self.model_.record.design.schema
        if _is_mixed(X) or any(column.kind != "number" for column in schema.columns.values()):
            validate_data(self, X, skip_check_array=True, reset=False)
        else:
            X = validate_data(self, X, reset=False, **self._array_checks)
            if not (schema.ranges or np.isnan(self.coef_).any() or np.isnan(X).any()):
                return np.asarray(X @ self.coef_.ravel() + self.intercept_)
        with _as_value_errors():
            rows = self._columns(X if hasattr(X, "columns") else np.asarray(X))
            found = self.model_.predict(rows, unseen=self.unseen, scale="link")["fit"].to_numpy()
        return np.asarray(np.where(np.isinf(found), np.sign(found) * FAR, found))

    def _columns(self, X: Any) -> dict[str, Any]:
        """By name. They are copies, since the selection keeps its rows for validate()."""
        if isinstance(X, np.ndarray):
            columns = [column.copy() for column in X.T]
        elif isinstance(X, pl.DataFrame):
            columns = X.get_columns()
        else:
            columns = [column.reset_index(drop=True).copy() for _, column in X.items()]
        return dict(zip(self._names, columns, strict=True))

    def _select(self, X: Any, y: Floats) -> lp.Selection:
        names, response = self._names, "y"
        while response in names:
            response += "_"
        options = self.get_params(deep=False)
        del options["fit_intercept"], options["unseen"]
        options["family"] = self._family
        options["include"] = _named(self.include, names)
        if isinstance(self.groups, Mapping):
            options["groups"] = {name: _named(own, names) for name, own in self.groups.items()}
        if isinstance(self.needs, Mapping):
            needs = self.needs.items()
            options["needs"] = {_named(one, names)[0]: _named(own, names) for one, own in needs}
        if self.missing not in (None, "complete", "fill"):
            raise lp.OptionError(f"missing is 'complete' or 'fill', not {self.missing!r}.")
        # A clean matrix is all features. Of a raw table, the dot takes the usable columns.
        raw, columns = _is_mixed(X) or self._fills, self._columns(X)
        terms = ["1" if self.fit_intercept else "0"]
        if raw:  # the dot would take these for identifiers by their names alone
            terms.append(".")
            doubted = (n for n in names if row_name_column([n]) or names_an_identifier(n))
            names = [n for n in doubted if _is_numeric(columns[n])]
        terms += map(quote_name, names)
        data = columns | {response: y}
        selection = lp.select(f"{response} ~ {' + '.join(terms)}", data, **options)
        if incomplete := list(selection.record.sample.row_counts.missing):
            raise lp.DataError(
                f'X has missing values in {listing(incomplete)}. Pass missing="fill" to fill them.'
            )
        return selection


class SubsetRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A linear model of the features that a search or a penalty chooses.

    The options are those of `lp.select`, and `unseen` is that of `Fit.predict`. `include`,
    `groups` and `needs` take features by name or by position. In a frame, text and categorical
    columns are factors.

    After `fit`, `coef_` is 0 outside `support_`, and NaN for a chosen factor or curve.
    `model_` is the chosen `Fit`, with every coefficient and no rows.
    `selection_` is the `Selection`.

    Examples:
        >>> import polars as pl
        >>> cars = pl.read_csv("examples/mpg.csv")
        >>> model = SubsetRegressor(missing="fill").fit(cars["displ", "drv"], cars["hwy"])
        >>> model.model_.terms
        ['displ', 'drv']
    """

    def predict(self, X: Any) -> Floats:
        """The chosen model's prediction for each row of X."""
        predictor = self._linear_predictor(X)
        return np.asarray(self.model_.record.family.inverse_link(predictor))


class SubsetClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Logistic regression of two classes on the features that a search or a penalty chooses.

    The options and attributes are those of `SubsetRegressor`. The second of `classes_` is the
    event. As in scikit-learn's own classifiers, `coef_` has one row and `intercept_` one value.

    If the features separate the classes, `fit` warns, and `coef_` is large enough to give
    probabilities of 0 and 1. `firth=True` or a penalty avoids that.

    Examples:
        >>> import polars as pl
        >>> cars = pl.read_csv("examples/mpg.csv")
        >>> model = SubsetClassifier().fit(cars["displ", "year"], cars["drv"] == "f")
        >>> model.predict(cars["displ", "year"])[:2].tolist()
        [True, True]
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Search the columns of X, and fit the chosen ones."""
        super().fit(X, y)
        self.coef_, self.intercept_ = self.coef_[None], np.array([self.intercept_])
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class."""
        return self._linear_predictor(X)

    def predict_proba(self, X: Any) -> Floats:
        """A row for each row of X, with the probability of each class."""
        return np.asarray(expit(np.outer(self.decision_function(X), [-1, 1])))

    def predict(self, X: Any) -> Any:
        """The more probable class."""
        log_odds = self.decision_function(X)
        if np.isnan(log_odds).any():
            raise SearchError("Some rows have no prediction, and so no class. Use predict_proba.")
        return self.classes_[(log_odds > 0).astype(np.int64)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _family(self) -> str:
        if self.family not in (None, FOR_EVENTS.name):
            raise lp.OptionError(f"A classifier's family is {FOR_EVENTS.name}, not {self.family}.")
        return FOR_EVENTS.name

    def _response(self, y: Any) -> Floats:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            count = "1 class" if len(self.classes_) == 1 else f"{len(self.classes_)} classes"
            raise lp.DataError(
                f"Only binary classification is supported. y has {count}; for more than two, wrap "
                "this in OneVsRestClassifier."
            )
        return codes.astype(np.float64)


class SubsetSelector(SelectorMixin, _Estimator):  # type: ignore[misc]
    """Keep the features that a search chooses. The options are those of `SubsetRegressor`."""

    def transform(self, X: Any) -> Any:
        """The chosen features. A frame with more than numbers stays one, and keeps its types."""
        if not _is_mixed(X):
            return super().transform(X)
        places = self.get_support(indices=True).tolist()
        validate_data(self, X, skip_check_array=True, reset=False)
        return X[:, places] if isinstance(X, pl.DataFrame) else X.iloc[:, places]

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _is_mixed(X: Any) -> bool:
    """Whether X is a polars or pandas frame with more than numbers and logicals."""
    if isinstance(X, pl.DataFrame):
        return not all(dtype.is_numeric() or dtype == pl.Boolean for dtype in X.dtypes)
    return hasattr(X, "iloc") and X.ndim == 2 and any(d.kind not in "biuf" for d in X.dtypes)


def _is_numeric(column: Any) -> bool:
    dtype = column.dtype
    return bool(dtype.is_numeric() if isinstance(column, pl.Series) else dtype.kind in "iuf")


def _named(features: Features | None, names: list[str]) -> list[Any]:
    single = isinstance(features, str) or not isinstance(features, Iterable)
    listed: Any = [] if features is None else [features] if single else features
    for feature in (listed := list(listed)):
        if isinstance(feature, Integral) and not 0 <= int(feature) < len(names):
            raise lp.OptionError(f"There is no feature {feature}; X has {len(names)}, from 0.")
    return [names[int(f)] if isinstance(f, Integral) else f for f in listed]
