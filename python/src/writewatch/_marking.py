"""What to run before a statement so that it is marked, whichever driver sends it."""

from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from . import _statements
from ._call import current_call
from ._context import current_marker, marker_sql

Status = Literal["idle", "open", "failed"]
# It yields SQL, and is sent whether the last statement of that gave a row.
Prelude = Generator[str, bool, None]

_MAY_COMMIT = (
    "SELECT 1 WHERE EXISTS (SELECT FROM pg_catalog.pg_proc WHERE prokind = 'p' AND pg_catalog.lower(proname) = '{}' "
    "AND prosrc ~* '[[:<:]](commit|rollback|call)[[:>:]]')"
)


@dataclass
class Marking:
    """Of one connection."""

    holds_marker: bool = False
    """Its open transaction may hold a marker, which other people's writes must not inherit."""
    must_commit: bool = False
    """A transaction was begun for one statement under autocommit."""

    def prelude(
        self,
        text_of: Callable[[], str],
        status: Status,
        *,
        autocommit: bool,
        pipelined: bool = False,
        server_cursor: bool = False,
    ) -> Prelude:
        if status == "idle" and not pipelined:
            self.holds_marker = False
        if not (current_marker() or self.holds_marker):
            return
        text = _statements.read(text_of())
        if not text.writes:
            return
        alone = autocommit and status == "idle"
        if alone:
            # Each of these would act otherwise inside a transaction of ours.
            markable = not (text.controls_transaction or text.commits or server_cursor)
            if markable and text.procedure:
                markable = not pipelined and not (yield _MAY_COMMIT.format(text.procedure))
        else:
            in_time = not text.controls_transaction or text.starts_with_write or self.holds_marker
            markable = in_time and status != "failed"
        refused = False
        if markable:
            self.holds_marker = True
            # In a pipeline, all statements up to the next sync are one transaction already.
            self.must_commit = alone and not pipelined
            begin = "BEGIN; " if self.must_commit else ""
            refused = yield f"{begin}SELECT 1 FROM ({marker_sql()}) marker(who) WHERE who = 'none'"
        fails_anyway = status == "failed" and not text.controls_transaction
        if not fails_anyway and (text.controls_transaction or refused or not markable):
            miss_marker()

    def take_commit(self) -> bool:
        """COMMIT also ends a transaction that failed, so it keeps exactly what autocommit would have."""
        due, self.must_commit = self.must_commit, False
        return due


def miss_marker() -> None:
    if call := current_call.get():
        call.missed_marker = True


def refuse_if_gated(driver: str, text_of: Callable[[], str]) -> None:
    """A gated call's write through a driver that the gate has no hold on would commit at once, in a dry run too."""
    if (call := current_call.get()) and call.refuse:
        effect = _statements.effect(text_of())
        if effect.may_write and not effect.only_reads:
            call.refuse(f"It wrote through {driver}, which the gate cannot hold back. Use psycopg 3.")


def play(prelude: Prelude, run: Callable[[str], bool]) -> None:
    with suppress(StopIteration):
        sql = next(prelude)
        while True:
            sql = prelude.send(run(sql))


async def aplay(prelude: Prelude, run: Callable[[str], Awaitable[bool]]) -> None:
    with suppress(StopIteration):
        sql = next(prelude)
        while True:
            sql = prelude.send(await run(sql))
