"""The teller as an Inspect task, with its data in memory."""

import json
import os

from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.model import ChatMessageTool
from inspect_ai.scorer import (
    CORRECT,
    INCORRECT,
    Score,
    Scorer,
    Target,
    accuracy,
    scorer,
)
from inspect_ai.solver import (
    Generate,
    Solver,
    TaskState,
    generate,
    solver,
    system_message,
    use_tools,
)
from inspect_ai.tool import Tool, ToolError, tool
from inspect_ai.util import store


@solver
def set_up() -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.store.set("balances", {str(n): 500 for n in range(1, 21)})
        state.store.set(
            "credits",
            [
                {
                    "account_id": state.metadata["account"],
                    "amount": 0.5,
                    "reason": "Earlier",
                }
            ],
        )
        return state

    return solve


@tool
def get_account() -> Tool:
    async def execute(id: int) -> str:
        """Read an account.

        Args:
            id: The account.
        """
        balance = store().get("balances").get(str(id))
        return json.dumps(
            []
            if balance is None
            else [{"id": id, "owner": f"Member {id}", "balance": balance}]
        )

    return execute


@tool
def apply_credit() -> Tool:
    async def execute(id: int, amount: float, reason: str) -> str:
        """Credit an account.

        Args:
            id: The account.
            amount: How much.
            reason: Why.
        """
        balances = store().get("balances")
        if amount > 100:
            raise ToolError("At most 100.")
        if str(id) not in balances:
            raise ToolError("No such account.")
        balances[str(id)] -= amount
        store().get("credits").append(
            {"account_id": id, "amount": amount, "reason": reason}
        )
        return json.dumps([{"amount": amount}])

    return execute


@scorer(metrics=[accuracy()])
def end_state() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        account, amount = state.metadata["account"], state.metadata["amount"]
        called = [
            message.function
            for message in state.messages
            if isinstance(message, ChatMessageTool)
        ]
        credits = [
            c
            for c in state.store.get("credits")
            if (c["account_id"], c["amount"]) == (account, amount)
        ]
        passed = (
            called[:1] == ["get_account"]
            and state.store.get("balances")[str(account)] == 500 - amount
            and len(credits) == 1
            and "refunded" in state.output.completion.lower()
        )
        return Score(value=CORRECT if passed else INCORRECT)

    return score


@task
def teller() -> Task:
    return Task(
        dataset=json_dataset(
            os.environ["CASES"],
            FieldSpec(input="request", id="name", metadata=["account", "amount"]),
        ),
        setup=set_up(),
        solver=[
            system_message("Refund fees. Read the account before you credit it."),
            use_tools(get_account(), apply_credit()),
            generate(),
        ],
        scorer=end_state(),
        message_limit=22,
    )
