"""One turn of an agent that is built on the OpenAI Agents SDK."""

import asyncio
import json
import sys

from agents import Agent, Runner
from agents.mcp import MCPServerStreamableHttp


async def main() -> None:
    turn = json.load(sys.stdin)
    headers = {"Authorization": f"Bearer {turn['token']}"}
    tools = MCPServerStreamableHttp({"url": turn["mcp_url"], "headers": headers})
    async with tools:
        agent = Agent(
            name="support",
            instructions="Help the customer, using your tools.",
            mcp_servers=[tools],
        )
        result = await Runner.run(agent, turn["messages"])
    print(json.dumps({"reply": result.final_output}))


asyncio.run(main())
