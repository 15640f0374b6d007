import asyncio

import pytest
from psycopg_pool import AsyncConnectionPool, ConnectionPool
from sqlalchemy import NullPool, create_engine, func, select, text
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from writewatch import WriteBlocked
from writewatch.postgres import mark_engine

INSERT = "INSERT INTO refunds (order_id, amount) VALUES (%s, %s)"
COUNT = "SELECT count(*) FROM refunds WHERE order_id = %s"


class Base(DeclarativeBase):
    pass


class Refund(Base):
    __tablename__ = "refunds"
    id: Mapped[int] = mapped_column(primary_key=True)
    order_id: Mapped[int]
    amount: Mapped[float]


def even(amount):
    """The bug that the gate is to catch."""
    return amount - amount % 2


def in_parallel(refund, order):
    async def calls():
        results = await asyncio.gather(*(refund(order, amount) for amount in range(1, 9)), return_exceptions=True)
        assert [type(result) for result in results] == [WriteBlocked, int] * 4

    return calls()


def test_a_pool_of_one(watch, database_url, order, refunds):
    with ConnectionPool(database_url, min_size=1, timeout=10, check=ConnectionPool.check_connection) as pool:

        @watch.tool(gate=True)
        def refund(order_id, amount):
            with pool.connection() as db:
                db.execute(INSERT, (order_id, even(amount)))
            forgotten = pool.getconn()
            forgotten.execute(INSERT, (order_id, 99))
            pool.putconn(forgotten)
            with pool.connection() as db:
                return db.execute(COUNT, (order_id,)).fetchone()[0]

        with pytest.raises(WriteBlocked):
            refund(order, 1)
        assert (refund(order, 2), refunds(), pool.get_stats()["pool_available"]) == (1, [2], 1)


def test_an_async_pool(watch, database_url, order, refunds):
    async def main():
        async with AsyncConnectionPool(database_url, min_size=2, open=False) as pool:

            @watch.tool(gate=True)
            async def refund(order_id, amount):
                async with pool.connection() as db, db.transaction():
                    async with db.cursor().copy("COPY refunds (order_id, amount) FROM STDIN") as copy:
                        await copy.write_row((order_id, even(amount)))
                async with pool.connection() as db:
                    return [count async for (count,) in db.cursor().stream(COUNT, (order_id,))][0]

            await in_parallel(refund, order)
            assert pool.get_stats()["pool_available"] == 2

    asyncio.run(main())
    assert sorted(refunds()) == [2, 4, 6, 8]


def test_a_pool_that_the_tool_opens_sets_its_connections_up_by_itself(watch, database_url, order, refunds):
    async def configure(db):
        await db.execute("SELECT set_config('application_name', 'shop', false)")
        await db.commit()

    @watch.tool(gate=True)
    async def refund(order_id, amount):
        async with AsyncConnectionPool(database_url, min_size=2, open=False, configure=configure) as pool:
            async with pool.connection() as db:
                await db.execute(INSERT, (order_id, amount))
                return db.info.parameter_status("application_name")

    assert (asyncio.run(refund(order, 2)), refunds()) == ("shop", [2])


@pytest.mark.parametrize("options", [{"pool_pre_ping": True}, {"poolclass": NullPool}])
def test_orm_sessions(watch, judged, engine_url, order, refunds, options):
    engine = mark_engine(create_engine(engine_url, **options))

    @watch.tool(gate=True)
    def refund(order_id, amount):
        with Session(engine) as reader:
            reader.scalar(select(func.count(Refund.id)))
            with Session(engine) as session:
                session.add(row := Refund(order_id=order_id, amount=even(amount)))
                with pytest.raises(IntegrityError), session.begin_nested():
                    session.add(Refund(order_id=-1, amount=1))
                session.commit()
                session.add(Refund(order_id=order_id, amount=99))
                session.flush()
                session.rollback()
                return [row.amount for _ in reader.scalars(select(Refund.id).limit(1).execution_options(yield_per=1))]

    with watch.run() as run:
        with pytest.raises(WriteBlocked):
            refund(order, 1)
        assert refund(order, 2) == refunds() == [2]
    assert judged(run)[0]["verdict"] == "pass"
    assert "poolclass" in options or engine.pool.checkedout() == 0
    engine.dispose()


def test_core_with_its_isolation_levels_and_errors(watch, engine_url, order, refunds):
    engine = create_engine(engine_url, pool_size=1, max_overflow=0, pool_pre_ping=True)

    @watch.tool(gate=True)
    def tool(order_id):
        with engine.execution_options(isolation_level="SERIALIZABLE").begin() as db:
            level = db.scalar(text("SHOW transaction_isolation"))
        with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as db:
            db.exec_driver_sql(INSERT, (order_id, 1))
        with engine.connect() as db:
            db.exec_driver_sql(INSERT, (order_id, 2))
        return level

    assert (tool(order), refunds()) == ("serializable", [1])
    with pytest.raises(IntegrityError, match="Correct the arguments"):
        tool(-1)
    engine.dispose()


def test_async_orm_sessions(watch, engine_url, order, refunds):
    engine = mark_engine(create_async_engine(engine_url, pool_size=2, max_overflow=0, pool_pre_ping=True))

    @watch.tool(gate=True)
    async def refund(order_id, amount):
        async with AsyncSession(engine) as session:
            session.add(row := Refund(order_id=order_id, amount=even(amount)))
            await session.commit()
            await session.refresh(row)
            return row.id

    async def main():
        await in_parallel(refund, order)
        assert engine.pool.checkedout() == 0
        await engine.dispose()

    asyncio.run(main())
    assert sorted(refunds()) == [2, 4, 6, 8]
