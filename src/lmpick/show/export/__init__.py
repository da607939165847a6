"""A model's `fit` as an expression in another language: SQL, or a spreadsheet's formula."""

from lmpick.errors import OptionError
from lmpick.model.predict import Predictor
from lmpick.model.record import Model
from lmpick.show.export.dialects import DIALECTS
from lmpick.show.export.excel import Excel
from lmpick.show.export.expressions import Language
from lmpick.show.export.sql import Sql
from lmpick.show.export.terms import fitted, undone

LANGUAGES: dict[str, type[Language]] = {"sql": Sql, "excel": Excel}


def exported(model: Model, style: str, scale: str, dialect: str | None = None) -> str:
    if dialect is not None and dialect not in list(DIALECTS):
        raise OptionError(f"dialect is one of {', '.join(sorted(DIALECTS))}; not {dialect!r}.")
    predictor = Predictor(model)
    writer = LANGUAGES[style] if dialect is None else DIALECTS[dialect]
    transforms, language = predictor.transforms(scale), writer(predictor.design)
    value = fitted(model, predictor.design, language)
    return language.finished(value if transforms is None else undone(value, transforms[1]))
