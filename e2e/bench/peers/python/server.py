"""The benchmark's two tools, on FastMCP."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TextIO

import asyncpg  # type: ignore[import-untyped]
import uvloop
from fastmcp import Client, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.auth.providers.jwt import StaticTokenVerifier
from fastmcp.tools import ToolResult

ORDERS = "select id, item, total from orders where account = $1 order by id limit $2"


@contextmanager
def guarded(audit: TextIO, tool: str, account: str, limit: int) -> Iterator[None]:
    began, outcome = time.perf_counter(), "blocked"
    try:
        if limit > 100:
            raise ToolError("At most 100 rows.")
        outcome = "error"
        yield
        outcome = "ok"
    finally:
        line = {
            "time": datetime.now(UTC).isoformat(),
            "event": "call",
            "tool": tool,
            "arguments": {"account": account, "limit": limit},
            "outcome": outcome,
            "ms": (time.perf_counter() - began) * 1000,
        }
        audit.write(json.dumps(line) + "\n")


async def keep_session(_: object) -> None:
    """Spares the round trip by which the pool resets a connection after each use."""


async def serve(audit: TextIO) -> None:
    tokens = {os.environ["TOKEN"]: {"client_id": "benchmark", "scopes": []}}
    shop = FastMCP("shop", auth=StaticTokenVerifier(tokens))
    pool = await asyncpg.create_pool(
        os.environ["DATABASE_URL"], min_size=1, max_size=16, reset=keep_session
    )
    # One client stays connected, where FastMCP's own proxy connects for each call.
    crm = Client(os.environ["CRM_URL"])

    @shop.tool(output_schema=None)
    async def list_orders(account: str, limit: int) -> str:
        """List the orders of an account."""
        with guarded(audit, "list_orders", account, limit):
            rows = await pool.fetch(ORDERS, account, limit)
            return json.dumps([dict(row) for row in rows], default=str)

    @shop.tool(output_schema=None)
    async def find_contacts(account: str, limit: int) -> ToolResult:
        """Find the contacts of an account."""
        with guarded(audit, "find_contacts", account, limit):
            arguments = {"account": account, "limit": limit}
            result = await crm.call_tool_mcp("find_contacts", arguments)
            return ToolResult(content=result.content)

    async with crm:
        await shop.run_http_async(
            host="127.0.0.1",
            port=int(os.environ["PORT"]),
            json_response=True,
            show_banner=False,
            log_level="warning",
            uvicorn_config={"access_log": False},
        )


with open(os.environ["AUDIT_LOG"], "a", encoding="utf-8") as log:
    uvloop.run(serve(log))
