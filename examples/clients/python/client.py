"""Lists agents, holds a conversation and lists approvals, over REST.

SHIPYARD_URL=... SHIPYARD_TOKEN=... python3 client.py AGENT CALLER_JSON MESSAGE...
"""

import json
import os
import sys
import uuid
from collections.abc import Iterator
from http.client import HTTPResponse
from typing import Any, TypedDict
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

URL = os.environ.get("SHIPYARD_URL", "http://127.0.0.1:18280").rstrip("/")
# Small, so that even a few agents take several pages.
PAGE_SIZE = 2


class Turn(TypedDict):
    run_id: str
    message: str
    caller_json: str


class ShipyardError(Exception):
    """The server refused a request, or did not finish it."""


def send(path: str, turn: Turn | None = None, key: str = "") -> HTTPResponse:
    headers = {"Authorization": "Bearer " + os.environ.get("SHIPYARD_TOKEN", "")}
    body = None
    if turn:
        headers |= {"Content-Type": "application/json", "Idempotency-Key": key}
        body = json.dumps(turn).encode()
    try:
        response: HTTPResponse = urlopen(Request(URL + path, body, headers))
    except HTTPError as error:
        raise ShipyardError(json.load(error)["message"]) from None
    return response


def items(path: str, field: str) -> Iterator[dict[str, Any]]:
    token = ""
    while True:
        query = urlencode({"page_size": PAGE_SIZE, "page_token": token})
        with send(f"{path}?{query}") as response:
            page = json.load(response)
        yield from page[field]
        if not (token := page["next_page_token"]):
            return


def say(agent: str, turn: Turn, key: str) -> str:
    """Prints a turn as it happens, and returns the id of its run."""
    with send(f"/v1/agents/{quote(agent, safe='')}/chat", turn, key) as response:
        for line in response:
            match json.loads(line):
                case {"error": {"message": message}}:
                    raise ShipyardError(message)
                case {"result": {"text": text}}:
                    print("said", text, flush=True)
                case {"result": {"tool": used}}:
                    print("tool", used["tool"], used["outcome"], flush=True)
                case {"result": {"done": {"run_id": str(run_id)}}}:
                    return run_id
    raise ShipyardError("the turn was cut off")


def main(agent: str, caller: str, *messages: str) -> None:
    for found in items("/v1/agents", "agents"):
        print(f"agent {found['name']} v{found['live_version']}")
    run_id = ""
    for message in messages:
        turn = Turn(run_id=run_id, message=message, caller_json=caller)
        # Send the same key when you retry a message, and it is played only once.
        run_id = say(agent, turn, key=str(uuid.uuid4()))
    for call in items("/v1/approvals", "calls"):
        print("approval", call["id"], call["tool"])


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit("give AGENT CALLER_JSON MESSAGE...")
    try:
        main(*sys.argv[1:])
    except ShipyardError as error:
        sys.exit(str(error))
