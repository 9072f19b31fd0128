"""One turn of an agent that is built on Pydantic AI."""

import json
import sys

from pydantic_ai import Agent, ModelRequest, ModelResponse, TextPart
from pydantic_ai.mcp import MCPToolset

turn = json.load(sys.stdin)
headers = {"Authorization": f"Bearer {turn['token']}"}
agent = Agent(
    "openai:gpt-4.1-mini",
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
