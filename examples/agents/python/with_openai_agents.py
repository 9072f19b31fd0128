"""One turn of an agent that is built on the OpenAI Agents SDK."""

import asyncio
import json
import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI


async def main() -> None:
    set_tracing_disabled(True)
    turn = json.load(sys.stdin)
    client = AsyncOpenAI(base_url=turn["openai_base_url"], api_key=turn["token"])
    headers = {"Authorization": f"Bearer {turn['token']}"}
    tools = MCPServerStreamableHttp({"url": turn["mcp_url"], "headers": headers})
    async with tools:
        agent = Agent(
            name="support",
            instructions="Help the customer, using your tools.",
            model=OpenAIChatCompletionsModel("gpt-4.1-mini", client),
            mcp_servers=[tools],
        )
        result = await Runner.run(agent, turn["messages"])
    print(json.dumps({"reply": result.final_output}))


asyncio.run(main())
