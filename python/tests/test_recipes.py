"""Runs the recipes of docs/python.md as they are written, with two connections for twenty-one runs at once."""

import ast
import asyncio
import os
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlparse

import httpx
import pytest

MANUAL = (Path(__file__).parents[2] / "docs/python.md").read_text()
RUNS = 20
INSERT = "INSERT INTO credits (order_id, amount) VALUES (%s, %s) RETURNING id"
WITHOUT_PSYCOPG_3 = "WITHOUT_PSYCOPG_3" in os.environ
if WITHOUT_PSYCOPG_3:
    sys.modules["psycopg"] = None


def follow(heading, scope, block=0):
    """Gives a coroutine, where the recipe awaits."""
    section = re.split(rf"^#+ {heading}$", MANUAL, flags=re.M)[1]
    code = re.findall(r"^```python\n(.*?)^```", section, re.M | re.S)[block].replace("10,", "2,")
    return eval(compile(code, heading, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), scope)


def tasks_of(name):
    """The calls of each run. In the last, the one for "planted" is to go wrong."""
    return [*([(f"{name} {n}", n)] for n in range(RUNS)), [(f"{name} beside", 7), (f"{name} planted", 7)]]


def as_written(order_id, amount):
    return 100 * amount if order_id.endswith("planted") else amount


def play(watch, name, tool, other):
    """`other` is the application's own write, outside any call and on the same connections."""
    all_there = threading.Barrier(RUNS + 2)

    def agent(calls):
        all_there.wait(60)
        with watch.run() as run:
            for call in calls:
                tool(*call)
        return run

    with ThreadPoolExecutor(RUNS + 1) as threads:
        runs = threads.map(agent, tasks_of(name))
        all_there.wait(60)
        for amount in range(4):
            other(f"{name} other {amount}", amount)
        return list(runs)


def check(name, runs):
    with httpx.Client(base_url=f"{os.environ['WRITEWATCH_URL']}/api/v1/runs/", timeout=30) as monitor:
        deadline = time.monotonic() + 60
        for run, calls in zip(runs, tasks_of(name), strict=True):
            while True:
                found = monitor.get(run.id).json()
                settled = found.get("verdict", "pending") != "pending"
                if (
                    settled and len(found["changes"]) == len(found["calls"]) == len(calls)
                ) or time.monotonic() > deadline:
                    break
                time.sleep(0.1)
            asked = {call["id"]: call["args"]["order_id"] for call in found["calls"]}
            tied = sorted((asked[change["call"]], change["after"]["order_id"]) for change in found["changes"])
            assert tied == [(order_id, order_id) for order_id, _ in calls]
            findings = [(each["kind"], asked[each["call"]], each["actual"]) for each in found["findings"]]
            wrong = ("fail", [("wrong_value", f"{name} planted", 700)])
            assert (found["verdict"], findings) == (wrong if run is runs[-1] else ("pass", []))


def credit_tool(watch, write):
    @watch.tool()
    def credit(order_id, amount):
        return write(order_id, as_written(order_id, amount))

    return credit


@pytest.fixture
def write_with_psycopg2(database_url):
    from psycopg2.extras import RealDictCursor, execute_values

    follow("psycopg2", scope := {"url": database_url})
    pool, free = scope["pool"], threading.Semaphore(2)

    @contextmanager
    def borrow(autocommit):
        with free:  # This pool raises where others wait.
            connection = pool.getconn()
            connection.autocommit = autocommit
            yield connection
            pool.putconn(connection)

    def write(order_id, amount):
        with borrow(autocommit=amount % 3 == 0) as connection:
            cursor = connection.cursor(cursor_factory=RealDictCursor)
            if amount % 3 == 0:
                cursor.execute(INSERT, [order_id, amount])
                return cursor.fetchone()["id"]
            with connection:
                if amount % 3 == 1:
                    cursor.execute("SAVEPOINT s")
                    cursor.execute(INSERT, [order_id, amount])
                    cursor.execute("ROLLBACK TO s")
                return execute_values(cursor, INSERT.replace("(%s, %s)", "%s"), [(order_id, amount)], fetch=True)[0][
                    "id"
                ]

    yield write
    pool.closeall()


def test_psycopg2(watch, write_with_psycopg2):
    check("psycopg2", play(watch, "psycopg2", credit_tool(watch, write_with_psycopg2), write_with_psycopg2))


def test_asyncpg(watch, database_url):
    insert, scope = INSERT % ("$1", "$2"), {"url": database_url}

    async def write(order_id, amount):
        if amount % 3 == 0:
            return await scope["pool"].fetchval(insert, order_id, amount)
        async with scope["pool"].acquire() as connection, connection.transaction(isolation="repeatable_read"):
            if amount % 3 == 1:
                with suppress(LookupError):
                    async with connection.transaction():
                        await connection.execute(insert, order_id, amount)
                        raise LookupError
            return await (await connection.prepare(insert)).fetchval(order_id, amount)

    @watch.tool()
    async def credit(order_id, amount):
        return await write(order_id, as_written(order_id, amount))

    async def agent(calls):
        with watch.run() as run:
            await asyncio.gather(*(credit(*call) for call in calls))
        return run

    async def main():
        await follow("asyncpg", scope)
        others = (write(f"asyncpg other {amount}", amount) for amount in range(4))
        ended = await asyncio.gather(*map(agent, tasks_of("asyncpg")), *others)
        await scope["pool"].close()
        return ended[: RUNS + 1]

    check("asyncpg", asyncio.run(main()))


def test_django(watch, database_url):
    import django
    from django.conf import settings
    from django.db import connection, models, transaction

    url = urlparse(database_url)
    place = {"NAME": url.path[1:], "USER": url.username, "HOST": url.hostname, "PORT": url.port}
    databases = {"default": {"ENGINE": "django.db.backends.postgresql", "OPTIONS": {"pool": {"min_size": 2}}, **place}}
    follow("Django", scope := {"DATABASES": databases}, block=int(WITHOUT_PSYCOPG_3))
    settings.configure(DATABASES=scope["DATABASES"])
    django.setup()
    name = f"django on {connection.Database.__name__}"
    assert name.endswith("psycopg2") == WITHOUT_PSYCOPG_3

    class Credit(models.Model):
        order_id = models.TextField()
        amount = models.IntegerField()

        class Meta:
            app_label, db_table = "shop", "credits"

    def create(row):
        if row["amount"] % 3 == 0:
            # A server-side cursor that only reads leaves the call marked.
            list(Credit.objects.filter(order_id__in=["a", "b"], amount=0).iterator())
            return Credit.objects.create(**row)
        if row["amount"] % 3 == 1:
            return Credit.objects.update_or_create(**row)[0]
        with transaction.atomic():
            with transaction.atomic():
                Credit.objects.create(**row)
                transaction.set_rollback(True)
            return Credit.objects.bulk_create([Credit(**row)])[0]

    def write(order_id, amount):
        try:
            return create({"order_id": order_id, "amount": amount}).id
        finally:
            connection.close()  # As at the end of a request.

    check(name, play(watch, name, credit_tool(watch, write), write))
    connection.close_pool()


def test_celery(watch, write_with_psycopg2):
    from celery.contrib.testing.worker import start_worker

    follow("Celery", scope := {"broker_url": "memory://"})
    app = scope["app"]
    app.conf.update(broker_transport_options={"polling_interval": 0.02}, worker_prefetch_multiplier=0)

    @app.task(bind=True, name="write")
    def write(task, order_id, amount):
        if amount % 2 and not task.request.retries:
            raise task.retry(countdown=0)
        write_with_psycopg2(order_id, as_written(order_id, amount))

    @watch.tool()
    def credit_later(order_id, amount):
        return write.delay(order_id, amount).id

    options = {"concurrency": 2, "loglevel": "WARNING", "perform_ping_check": False, "shutdown_timeout": 60}
    with start_worker(app, pool="threads", **options):
        check("celery", play(watch, "celery", credit_later, write.delay))
