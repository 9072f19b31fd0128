"""A Hypothesis state machine over a project's SQL tools, for the benchmark beside shipyard explore.

It gets what the search gets: the input schemas, the rows, earlier results, the constants in the SQL, awkward
values and both callers. It has two advantages: it resets by a rollback, and it has no policies to pass.

Usage: machine.py PROJECT_FOLDER DATABASE_URL SEED. It prints the seconds to the first failure.
"""

import contextlib
import json
import re
import sys
import threading
import time
from decimal import Decimal
from pathlib import Path
from typing import Any

import psycopg
import yaml
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from psycopg.rows import dict_row
from psycopg.sql import Literal

folder, url = Path(sys.argv[1]), sys.argv[2]
invariant: str = yaml.safe_load((folder / "shipyard.yaml").read_text())["invariants"][
    0
]["sql"]
tools: list[dict[str, Any]] = list(
    yaml.safe_load_all((folder / "tools/tools.yaml").read_text())
)
db = psycopg.connect(url, row_factory=dict_row, prepare_threshold=0)

code = json.dumps(tools) + invariant
constants = [
    Decimal(text) for text in sorted(set(re.findall(r"\b\d+(?:\.\d+)?\b", code)))
]
awkward = [
    Decimal(text) for text in ["0", "-1", "0.01", "0.004", "0.005", "1", "10", "100"]
]
began = time.monotonic()
failed = threading.Event()


def read_rows() -> dict[str, list[Any]]:
    """Gives each column's values, under its own name and under its table's, as in order_id."""
    values: dict[str, list[Any]] = {}
    for table in db.execute(
        "select tablename from pg_tables where schemaname = 'public'"
    ).fetchall():
        name = table["tablename"]
        for row in db.execute(f"select * from {name} limit 200").fetchall():
            for column, value in row.items():
                for key in [column, f"{name[:-1]}_{column}", name[:-1], "any"]:
                    values.setdefault(key, []).append(value)
    db.rollback()
    return values


rows = read_rows()


def known(name: str, kinds: tuple[type, ...]) -> list[Any]:
    """Prefers the columns whose names fit an argument's."""
    for key in [name, name.rstrip("s"), name.split("_")[-1], "any"]:
        if found := [value for value in rows.get(key, []) if isinstance(value, kinds)]:
            return list(dict.fromkeys(found))
    return []


def strategy(schema: dict[str, Any], name: str) -> st.SearchStrategy[Any]:
    kind = schema.get("type")
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if kind == "boolean":
        return st.booleans()
    if kind == "array":
        return st.lists(
            strategy(schema["items"], name),
            min_size=schema.get("minItems", 0),
            max_size=3,
        )
    if kind == "object":
        parts = {key: strategy(part, key) for key, part in schema["properties"].items()}
        required = {key: parts.pop(key) for key in schema["required"]}
        return st.fixed_dictionaries(required, optional=parts)
    if schema.get("format") == "date":
        return st.sampled_from(["2030-01-15", "2030-01-16"]) | st.dates().map(str)
    if kind == "string":
        texts = st.sampled_from(known(name, (str,)) or ["text"])
        spellings = st.sampled_from([str.lower, str.upper, " {}".format, "{} ".format])
        return (
            texts
            | st.builds(lambda spell, text: spell(text), spellings, texts)
            | st.text("abc %", max_size=3)
        )
    from_rows = st.sampled_from(known(name, (int, Decimal)) or [1]).map(Decimal)
    near = st.builds(
        lambda a, b: a + b,
        st.sampled_from(constants or awkward),
        st.sampled_from([0, 1, -1]),
    )
    numbers = (
        from_rows | near | st.sampled_from(awkward) | st.integers(-10, 500).map(Decimal)
    )
    low, high = schema.get("minimum", -(10**9)), schema.get("maximum", 10**9)
    numbers = numbers.map(lambda number: min(max(number, low), high))
    return (
        numbers.map(int)
        if kind == "integer"
        else numbers.filter(lambda n: n > schema.get("exclusiveMinimum", low - 1))
    )


def literal(value: Any) -> str:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return Literal(json.dumps(value)).as_string() + "::jsonb"
    return "(" + Literal(value).as_string() + ")"


class Tools(RuleBasedStateMachine):
    def __init__(self) -> None:
        super().__init__()
        self.results: list[Any] = []
        db.execute("select setval(oid, 1000) from pg_class where relkind = 'S'")

    def teardown(self) -> None:
        db.rollback()

    def call(self, tool: dict[str, Any], args: dict[str, Any]) -> None:
        found: list[dict[str, Any]] = []
        try:
            with db.transaction():
                for given in tool["sql"]:
                    step = given if isinstance(given, dict) else {"sql": given}
                    sql = re.sub(
                        r"@([\w.]+)",
                        lambda match: literal(args.get(match[1])),
                        step["sql"],
                    )
                    cursor = db.execute(sql.encode(), prepare=False)
                    if cursor.rowcount != step.get("expect_rows", cursor.rowcount):
                        raise LookupError
                    found = cursor.fetchall() if cursor.description else []
        except (LookupError, psycopg.DataError, psycopg.IntegrityError):
            return
        if tool.get("read_only"):
            return
        self.results += [
            value if isinstance(value, int) else str(value)
            for row in found
            for value in row.values()
        ]
        if db.execute(invariant.encode()).fetchone() is not None:
            if not failed.is_set():
                failed.set()
                print(time.monotonic() - began, flush=True)
            raise AssertionError(invariant)


def add_rule(tool: dict[str, Any]) -> None:
    ids = [
        name
        for name in tool["input"]["properties"]
        if name.endswith("_id") or name == "purchase"
    ]

    def step(
        self: Tools, args: dict[str, Any], caller: int, earlier: int | None
    ) -> None:
        if ids and self.results and earlier is not None:
            args = args | {ids[0]: self.results[-1 - earlier % len(self.results)]}
        self.call(tool, args | {"caller.customer_id": caller})

    step.__name__ = tool["name"]
    earlier = st.none() | st.integers(0, 3)
    decorate = rule(
        args=strategy(tool["input"], ""),
        caller=st.sampled_from([1, 2]),
        earlier=earlier,
    )
    setattr(Tools, tool["name"], decorate(step))


for each in tools:
    add_rule(each)

limits = settings(
    max_examples=10**9,
    stateful_step_count=24,
    deadline=None,
    database=None,
    report_multiple_bugs=False,
    phases=[Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
)
with contextlib.suppress(AssertionError):
    run_state_machine_as_test(seed(int(sys.argv[3]))(Tools), settings=limits)
