"""Just enough of Postgres's lexer to tell whether a text can write rows, and whether a marker can go before it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""--[^\n\r]*|/\*|e'(?:[^'\\]|\\.|'')*'|'[^']*'|(?:"[^"]*"|[^\W\d][\w$]*)(?:\s*\()?|\$(?:[^\W\d]\w*)?\$|;""",
    re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")

_WRITES = {"insert", "update", "delete", "merge", "truncate", "copy", "execute", "call", "do"}
_QUERIES = {"select", "with", "values", "table", "explain", "declare"}
_CONTROL = {"begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "lock", "discard", "reset"}
# Postgres's own functions write no rows, and some refuse a transaction that has written, as a marker does.
_BUILT_IN = ("pg_", "txid_")
_CALLED = re.compile(r"""call (?:(?:\w+|"[^"]+") )?"?(\w+)""", re.ASCII)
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
    writing = [_may_write(words) for words in statements]
    lone = statements[0] if len(statements) == 1 else [""]
    called = _CALLED.match(" ".join(lone[:3]))
    return Text(
        writes=any(writing),
        starts_with_write=any(writing[:1]),
        controls_transaction=any(_controls(words) for words in statements),
        procedure=called[1] if called else None,
        commits=lone[0] == "do" and bool(_COMMITS.search(sql)),
    )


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


def _may_write(words: list[str]) -> bool:
    if _bare(words[0]) not in _QUERIES:
        return _bare(words[0]) in _WRITES
    return any(word in _WRITES or (word.endswith("(") and not word.startswith(_BUILT_IN)) for word in words)


def _controls(words: list[str]) -> bool:
    of_transaction = any(word.startswith("transaction") for word in words[1:3])
    return words[0] in _CONTROL or (words[0] in ("set", "prepare") and of_transaction)
