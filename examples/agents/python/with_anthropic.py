"""One turn of an agent that is built on the Anthropic SDK, with a tool of its own."""

import json
import os
import sys

import psycopg
from anthropic import Anthropic, beta_tool


@beta_tool
def add_credit(amount: int) -> str:
    """Credit the customer."""
    with psycopg.connect(os.environ["DATABASE_URL"]) as conn:
        conn.execute("insert into credits (amount) values (%s)", [amount])
    return json.dumps({"amount": amount})


last = (
    Anthropic()
    .beta.messages.tool_runner(
        model="claude-sonnet-4-6",
        max_tokens=1024,
        system="Help the customer, using your tools.",
        messages=json.load(sys.stdin)["messages"],
        tools=[add_credit],
    )
    .until_done()
)
print(json.dumps({"reply": "".join(b.text for b in last.content if b.type == "text")}))
