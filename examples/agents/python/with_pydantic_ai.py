"""One turn of an agent that is built on Pydantic AI."""

import json
import sys

from pydantic_ai import Agent, ModelRequest, ModelResponse, TextPart
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

Agent.instrument_all(False)
turn = json.load(sys.stdin)
provider = OpenAIProvider(base_url=turn["openai_base_url"], api_key=turn["token"])
headers = {"Authorization": f"Bearer {turn['token']}"}
agent = Agent(
    OpenAIChatModel("gpt-4.1-mini", provider=provider),
    instructions="Help the customer, using your tools.",
    toolsets=[MCPToolset(turn["mcp_url"], headers=headers)],
)
history: list[ModelRequest | ModelResponse] = [
    ModelRequest.user_text_prompt(message["content"])
    if message["role"] == "user"
    else ModelResponse([TextPart(message["content"])])
    for message in turn["messages"][:-1]
]
result = agent.run_sync(turn["message"], message_history=history)
print(json.dumps({"reply": result.output}))
