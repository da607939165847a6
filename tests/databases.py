"""Four databases behind one call. The servers run in a temporary folder, on a Unix socket alone."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import duckdb
import polars as pl

TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Int64: "BIGINT",
    pl.String: "TEXT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
}
FOLDERS = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))), "/usr/sbin"]


@dataclass
class Database:
    dialect: str
    connection: object
    error: type
    placeholder: str = "?"
    mark: str = '"'

    def load(self, frame, types=None):
        """As the table t. `types` gives the SQL type of any column that is not to have its own."""
        own = {name: TYPES[dtype.base_type()] for name, dtype in frame.schema.items()}
        if self.dialect == "mysql":  # its TIMESTAMP ends in 2038
            own = {name: kind.replace("TIMESTAMP", "DATETIME(6)") for name, kind in own.items()}
        mark, own = self.mark, own | (types or {})
        columns = ", ".join(f"{mark}{n.replace(mark, mark * 2)}{mark} {k}" for n, k in own.items())
        rows = [
            (place, *(str(value) if isinstance(value, date) else value for value in row))
            for place, row in enumerate(frame.rows())
        ]
        row = f"({', '.join([self.placeholder] * (frame.width + 1))})"
        self.run("DROP TABLE IF EXISTS t")
        self.run(f"CREATE TABLE t (place INTEGER, {columns})")
        self.run(f"INSERT INTO t VALUES {', '.join([row] * len(rows))}", sum(rows, ()))

    def run(self, *statement):
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(*statement)
            return cursor.fetchall() if cursor.description else None

    def values(self, expression, place=None):
        where = "" if place is None else f"WHERE place = {place}"
        rows = self.run(f"SELECT {expression} FROM t {where} ORDER BY place")
        return [None if value is None else float(value) for (value,) in rows]


def program(name):
    return shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), *FOLDERS]))


@contextmanager
def _server(prepare, serve, connect, error):
    """The commands run in a new folder. Its path is short, as that of a socket must be."""
    # Neither server will run as root.
    user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="lmpick-", dir="/tmp") as folder:
        if user:
            shutil.chown(folder, "nobody")
        log = Path(folder, "log")
        with log.open("w") as stream:
            options = {"cwd": folder, "stdout": stream, "stderr": stream, **user}
            assert not subprocess.run(prepare, **options).returncode, log.read_text()
            process = subprocess.Popen(serve(folder), **options)
        try:
            deadline = time.monotonic() + 120
            while True:
                try:
                    connection = connect(folder)
                    break
                except error:
                    assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.05)
            with closing(connection):
                yield connection
        finally:
            process.terminate()
            process.wait()


@contextmanager
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield Database("sqlite", connection, sqlite3.Error)


@contextmanager
def duck():
    with closing(duckdb.connect(config={"threads": 1})) as connection:
        yield Database("duckdb", connection, duckdb.Error)


@contextmanager
def postgres():
    import psycopg

    prepare = [program("initdb"), "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8"]
    settings = ["listen_addresses=", "fsync=off", "jit=off", "timezone=Asia/Kolkata"]
    with _server(
        [*prepare, "--no-locale", "--no-sync"],
        lambda folder: (
            [program("postgres"), "-D", "data", "-k", folder, "-p", "5432"]
            + [f"--{setting}" for setting in settings]
        ),
        lambda folder: psycopg.connect(
            host=folder, port=5432, user="test", dbname="postgres", autocommit=True
        ),
        psycopg.OperationalError,
    ) as connection:
        yield Database("postgres", connection, psycopg.Error, "%s")


@contextmanager
def mariadb():
    import pymysql

    # Without users or InnoDB it needs no system tables, and starts at once.
    settings = ["skip-networking", "skip-grant-tables", "skip-innodb", "thread-stack=4M"]
    settings += ["default-storage-engine=MyISAM", "character-set-server=utf8mb4"]
    with _server(
        ["mkdir", "-p", "data/test"],
        lambda folder: (
            [program("mariadbd"), "--no-defaults", f"--datadir={folder}/data"]
            + [f"--{setting}" for setting in [f"socket={folder}/socket", *settings]]
        ),
        lambda folder: pymysql.connect(
            unix_socket=f"{folder}/socket", user="test", database="test"
        ),
        pymysql.OperationalError,
    ) as connection:
        yield Database("mysql", connection, pymysql.Error, "%s", "`")


# With the program that each needs.
DATABASES = {
    "sqlite": (sqlite, None),
    "duckdb": (duck, None),
    "postgres": (postgres, "postgres"),
    "mariadb": (mariadb, "mariadbd"),
}
