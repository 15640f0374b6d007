"""The database and the rules are those of test/gate/bank.ts."""

import itertools
import os

import httpx
import psycopg
import pytest


@pytest.fixture(scope="session")
def sql(database_url):
    """Reads or writes as somebody else."""
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute("SET lock_timeout = '5s'")

        def run(query, *values):
            cursor = connection.execute(query, values or None)
            return [row[0] for row in cursor] if cursor.description else None

        yield run


@pytest.fixture(scope="session")
def new_order(sql):
    ids = itertools.count(sql("SELECT max(id) + 1 FROM orders")[0])
    return lambda: sql("INSERT INTO orders VALUES (%s, 1000) RETURNING id", next(ids))[0]


@pytest.fixture
def order(new_order):
    return new_order()


@pytest.fixture
def refunds(sql, order):
    return lambda of=order: sql("SELECT amount::float FROM refunds WHERE order_id = %s ORDER BY id", of)


@pytest.fixture
def connection(database_url):
    with psycopg.connect(database_url) as connection:
        yield connection


@pytest.fixture
def insert(connection):
    def insert(order_id, amount, tool_call_id=None):
        connection.execute("INSERT INTO refunds (order_id, amount) VALUES (%s, %s)", (order_id, amount))
        connection.commit()
        return "done"

    return insert


@pytest.fixture(scope="session")
def decide():
    def decide(approval, decision="approved", **more):
        url = f"{os.environ['WRITEWATCH_URL']}/api/v1/approvals/{approval['id']}/decision"
        httpx.post(url, json={"decision": decision, **more}, timeout=30).raise_for_status()

    return decide


@pytest.fixture(scope="session")
def engine_url(database_url):
    return database_url.replace("postgres:", "postgresql+psycopg:")


@pytest.fixture(autouse=True)
def no_transaction_is_left_open(sql):
    yield
    left = "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in trans%'"
    assert sql(f"{left} AND query LIKE '%writewatch\\_%' AND query NOT LIKE '%emit_message%'") == []
