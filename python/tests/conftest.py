"""test/python.pg.test.ts starts the monitor and the watched database, and names them in the environment."""

import os
import time

import httpx
import pytest

from writewatch import Writewatch


@pytest.fixture(scope="session")
def database_url():
    return os.environ["DATABASE_URL"]


@pytest.fixture(scope="session")
def watch():
    watch = Writewatch("support", version="2.1", url=os.environ["WRITEWATCH_URL"])
    yield watch
    watch.shutdown()


@pytest.fixture(scope="session")
def judged():
    def wait(run):
        for _ in range(600):
            reply = httpx.get(f"{os.environ['WRITEWATCH_URL']}/api/v1/runs/{run.id}/evidence", timeout=30)
            if reply.is_success and reply.json()["evidence"]["run"]["ending"] != "open":
                return reply.json()["verdict"], reply.json()["evidence"]
            time.sleep(0.1)
        raise TimeoutError(f"run {run.id} got no verdict")

    return wait
