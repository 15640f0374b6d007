"""An internal REST service that writes to Postgres, and a stand-in for a SaaS help desk. Run by uvicorn."""

import os

from sqlalchemy import create_engine, text
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from writewatch import AsgiMiddleware
from writewatch.postgres import mark_engine

engine = mark_engine(create_engine(os.environ["DATABASE_URL"].replace("postgres:", "postgresql+psycopg:")))
cases = {}


def refund(request):
    with engine.begin() as connection:
        # The bug: the service caps a refund, and does not say so.
        insert = text(
            "INSERT INTO refunds (order_id, amount) VALUES (:order, least(CAST(:amount AS numeric), 100)) RETURNING id"
        )
        values = {"order": request.path_params["order"], "amount": request.query_params["amount"]}
        return JSONResponse({"refund_id": connection.scalar(insert, values)})


def case(request):
    record = cases.setdefault(request.path_params["id"], {"id": request.path_params["id"], "status": "open"})
    # The help desk answers 200 to a status that it does not know, and leaves the case as it was.
    if request.query_params.get("status") in ("open", "solved"):
        record["status"] = request.query_params["status"]
    return JSONResponse(record)


app = Starlette(
    routes=[
        Route("/orders/{order:int}/refunds", refund, methods=["POST"]),
        Route("/cases/{id:int}", case, methods=["GET", "PUT"]),
    ]
)
app.add_middleware(AsgiMiddleware)
