"""The shop's LangGraph agent, whose tools run in its own process."""

import json

from django.http import HttpRequest, JsonResponse
from django.urls import path
from langchain.agents import create_agent

from shop import api, refunds

agent = create_agent(
    "openai:gpt-4.1-mini",
    tools=[refunds.get_order, refunds.refund_order],
    system_prompt="Refund an order when its customer asks for that.",
)


def turn(request: HttpRequest) -> JsonResponse:
    state = agent.invoke({"messages": json.loads(request.body)["messages"]})
    return JsonResponse({"reply": state["messages"][-1].text})


urlpatterns = [path("healthz", api.healthy), path("turn", turn)]
