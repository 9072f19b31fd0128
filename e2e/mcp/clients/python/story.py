"""Lists, calls and approves with the official Python client, on one transport and one revision."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from os import environ

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.session import ElicitationFnT
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitRequestParams, ElicitResult, TextContent


@asynccontextmanager
async def connect(person: ElicitationFnT | None) -> AsyncIterator[Client]:
    stdio = StdioServerParameters(
        command=environ["SHIPYARD"],
        args=["run-bundle", environ["BUNDLE"], "--stdio"],
        env=dict(environ),
    )
    headers = {"Authorization": f"Bearer {environ['TOKEN']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        Client(
            stdio
            if environ["TRANSPORT"] == "stdio"
            else streamable_http_client(environ["MCP_URL"], http_client=http),
            mode="legacy" if environ["REVISION"] < "2026" else "auto",
            elicitation_callback=person,
        ) as client,
    ):
        assert client.protocol_version == environ["REVISION"], client.protocol_version
        yield client


async def call(client: Client, tool: str, fails: bool, want: str, **args: int) -> None:
    result = await client.call_tool(tool, {"account": environ["ACCOUNT"], **args})
    first = result.content[0]
    assert isinstance(first, TextContent) and want in first.text, result
    assert result.is_error == fails, result


async def main() -> None:
    questions: list[str] = []

    async def person(context: object, params: ElicitRequestParams) -> ElicitResult:
        questions.append(params.message)
        if '"amount":30' in params.message:
            return ElicitResult(action="accept", content={"confirm": True})
        return ElicitResult(action="decline")

    async with connect(person) as client:
        read_only = {
            tool.name: bool(tool.annotations and tool.annotations.read_only_hint)
            for tool in (await client.list_tools()).tools
        }
        assert read_only == {"give": False, "total": True}, read_only
        await call(client, "give", False, '[{"amount":1}]', amount=1)
        await call(client, "give", False, '[{"amount":30}]', amount=30)
        await call(client, "give", True, "approv", amount=40)
        assert len(questions) == 2, questions

    async with connect(None) as client:
        await call(client, "give", True, "this client cannot ask", amount=50)
        await call(client, "give", False, '[{"amount":2}]', amount=2)
        await call(client, "total", False, '[{"total":33}]')


asyncio.run(main())
