"""Just enough of Postgres's lexer to tell whether a text can write rows, and whether a marker can go before it."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Literal

_TOKEN = re.compile(
    r"""--[^\n\r]*|/\*|e'(?:[^'\\]|\\.|'')*'|'[^']*'|(?:"[^"]*"|[^\W\d][\w$]*)(?:\s*\()?|\$(?:[^\W\d]\w*)?\$|;""",
    re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")

_WRITES = {"insert", "update", "delete", "merge", "truncate", "copy", "execute", "call", "do"}
_CHANGES = {"insert", "update", "delete", "merge", "truncate"}
_QUERIES = {"select", "with", "values", "table", "explain", "declare"}
_CONTROL = {"begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "lock", "discard", "reset"}
# Postgres's own functions write no rows, and some refuse a transaction that has written, as a marker does.
_BUILT_IN = ("pg_", "txid_")
# What may stand before a parenthesis in a query that only reads. Any other name may be a function that writes.
_HARMLESS = set(
    """select from join where on using and or not in exists any all some as by over filter values union intersect except
    when then else case between like ilike having limit offset lateral distinct array row cast materialized group
    explain count sum min max avg coalesce nullif greatest least lower upper length round abs now extract date_trunc
    to_char concat substring trim unnest row_number rank array_agg string_agg json_agg jsonb_agg to_json to_jsonb
    row_to_json json_build_object jsonb_build_object json_build_array numeric varchar""".split()
)
_CALLED = re.compile(r"""call (?:(?:\w+|"[^"]+") )?"?(\w+)""", re.ASCII)
_ISOLATION = re.compile(
    r"(?:begin|start|set transaction)\b.*? isolation level (serializable|repeatable read|read (?:un)?committed)"
)
_COMMITS = re.compile(r"\b(?:commit|rollback|call)\b")


@dataclass(frozen=True)
class Text:
    writes: bool
    starts_with_write: bool
    controls_transaction: bool
    """It starts or ends a transaction, or has a statement that must come before the first query of one."""
    procedure: str | None
    """The name in a lone CALL."""
    commits: bool
    """It is a DO block that may commit."""


def read(sql: str) -> Text:
    sql = sql.lower()
    statements = list(_statements(sql))
    writing = [_may_write(words, _HARMLESS) for words in statements]
    lone = statements[0] if len(statements) == 1 else [""]
    called = _CALLED.match(" ".join(lone[:3]))
    return Text(
        writes=any(writing),
        starts_with_write=any(writing[:1]),
        controls_transaction=any(_controls(words) for words in statements),
        procedure=called[1] if called else None,
        commits=lone[0] == "do" and bool(_COMMITS.search(sql)),
    )


@dataclass(frozen=True)
class Effect:
    """What a text means to the gate."""

    control: Literal["begin", "commit", "rollback", "mixed"] | None
    """`mixed`: it starts or ends a transaction in a way that savepoints cannot stand in for."""
    chains: bool
    isolation: str | None
    begins_read_only: bool
    writes: bool
    may_write: bool
    only_reads: bool
    """It leaves nothing for a rollback to undo, unless a function that it calls writes."""


def effect(sql: str) -> Effect:
    statements = list(_statements(sql.lower()))
    controls = [control for words in statements if (control := _control_of(words))]
    first = " ".join(statements[0]) if statements else ""
    level = _ISOLATION.match(first)
    return Effect(
        control=("mixed" if len(statements) > 1 else controls[0]) if controls else None,
        chains=first.endswith("and chain"),
        isolation=level[1] if level else None,
        begins_read_only=controls == ["begin"] and " read only" in first,
        writes=any(_bare(words[0]) in _CHANGES for words in statements),
        may_write=any(_may_write(words) for words in statements),
        only_reads=all(_only_reads(words) for words in statements),
    )


def _control_of(words: list[str]) -> Literal["begin", "commit", "rollback", "mixed"] | None:
    if words[:2] in (["prepare", "transaction"], ["commit", "prepared"], ["rollback", "prepared"]):
        return "mixed"
    if words[0] in ("begin", "start"):
        return "begin"
    if words[0] in ("commit", "end"):
        return "commit"
    return "rollback" if words[0] in ("rollback", "abort") and "to" not in words[1:3] else None


def _only_reads(words: list[str]) -> bool:
    leaves = any(_bare(word) in _WRITES or _bare(word) in ("set_config", "pg_notify", "into") for word in words)
    return _bare(words[0]) in (*_QUERIES, "show") and not leaves


def _statements(sql: str) -> Iterator[list[str]]:
    """The words of each statement, without strings or comments. A name that is called ends in a parenthesis."""
    words: list[str] = []
    at = 0
    while match := _TOKEN.search(sql, at):
        token, at = match[0], match.end()
        if token == "/*":
            at = _end_of_comment(sql, at)
        elif token.startswith("$"):
            end = sql.find(token, at)
            at = len(sql) if end < 0 else end + len(token)
        elif token == ";":
            if words:
                yield words
            words = []
        elif not token.startswith(("--", "'", "e'")):
            words.append(token)
    if words:
        yield words


def _end_of_comment(sql: str, start: int) -> int:
    depth = 1
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(sql)


def _bare(word: str) -> str:
    return word.rstrip("(").rstrip()


def _may_write(words: list[str], harmless: Container[str] = ()) -> bool:
    if _bare(words[0]) not in _QUERIES:
        return _bare(words[0]) in _WRITES
    called = (_bare(word) for word in words if word.endswith("(") and not word.startswith(_BUILT_IN))
    return any(word in _WRITES for word in words) or any(name not in harmless for name in called)


def _controls(words: list[str]) -> bool:
    of_transaction = any(word.startswith("transaction") for word in words[1:3])
    return words[0] in _CONTROL or (words[0] in ("set", "prepare") and of_transaction)
