"""SQL for one named database. sqlglot respells it; what differs in meaning is settled here."""

import sys

from lmpick.errors import OptionError
from lmpick.show.export.expressions import Expression, Operand
from lmpick.show.export.sql import Sql, quoted

NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?$"
DEEPEST = 20_000  # calls; sqlglot's parser takes some 25 for each bracket


class Dialect(Sql):
    """A database that refuses to cast text that is no number."""

    name: str
    names_may_be_text = False
    has_asinh = has_log10 = True

    def is_number(self, column: str, text: str) -> list[str]:
        return []

    def call(self, function: str, *arguments: Operand) -> Expression:
        if function != "asinh" or self.has_asinh:
            return super().call(function, *arguments)
        x = self.of(arguments[0])
        size = self.call("ln", self.call("abs", x) + self.call("sqrt", x * x + 1))
        return self.atom(f"({self.call('sign', x) * size})")

    def finished(self, value: Expression) -> str:
        try:
            from sqlglot import exp, parse_one
        except ImportError as error:
            raise OptionError(
                "dialect needs sqlglot, which is not installed. Run: pip install 'lmpick[sql]'"
            ) from error
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, DEEPEST))
        try:
            tree = exp.paren(parse_one(self._on_condition([*self.conditions], value)))
            # It would write LOG(10, x), which PostgreSQL lacks and which misses whole powers.
            for log in reversed([*tree.find_all(exp.Log)] if self.has_log10 else []):
                log.replace(exp.Anonymous(this="LOG10", expressions=[log.expression]))
            return str(tree.this.sql(self.name, copy=False))
        finally:
            sys.setrecursionlimit(limit)


class Sqlite(Dialect):
    name, names_may_be_text = "sqlite", True
    is_number = Sql.is_number


class DuckDb(Dialect):
    name = "duckdb"


class Postgres(Dialect):
    name = "postgres"


class BigQuery(Dialect):
    name = "bigquery"


class Snowflake(Dialect):
    name, has_log10 = "snowflake", False


class MySql(Dialect):
    name, has_asinh = "mysql", False
    text_type, exactly = "CHAR CHARACTER SET utf8mb4", " COLLATE utf8mb4_bin"

    def is_number(self, column: str, text: str) -> list[str]:
        return [f"REGEXP_INSTR({text}, '{NUMBER}') = 1"]

    def without_leading(self, text: str, characters: str) -> str:
        """Its TRIM removes a word, and not any of some characters."""
        return f"REGEXP_REPLACE({text}, '^[{characters}]+', '')"


class TransactSql(Dialect):
    name, has_asinh = "tsql", False
    text_type, exactly = "NVARCHAR(4000)", " COLLATE Latin1_General_BIN2"

    def string(self, text: str) -> str:
        return "N" + quoted(text)

    def is_number(self, column: str, text: str) -> list[str]:
        """It casts empty text to zero."""
        return [f"{text} <> ''"]

    def choose(self, test: Expression, yes: Operand, no: Operand) -> Expression:
        """It has no logical values."""
        return self._case("", [(test.text, yes), (f"NOT ({test})", no)], self.missing)


DIALECTS: dict[str, type[Dialect]] = {own.name: own for own in Dialect.__subclasses__()}
