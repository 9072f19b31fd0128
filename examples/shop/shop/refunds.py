"""What the shop does. The API, the MCP server and the agent all call this."""

import os

import requests
from django.db import transaction

from shop.models import Order, Refund

PAYMENTS_URL = os.environ.get("PAYMENTS_URL", "https://pay.example")
payments = requests.Session()


def get_order(order_id: int) -> dict[str, object]:
    """Look an order up by its number."""
    order = Order.objects.filter(id=order_id).values().first()
    return dict(order or {"error": "There is no such order."})


def refund_order(order_id: int) -> dict[str, object]:
    """Pay a paid order back in full."""
    cents = 0
    with transaction.atomic():
        for order in Order.objects.select_for_update().filter(
            id=order_id, status="paid"
        ):
            response = payments.post(
                f"{PAYMENTS_URL}/v1/refunds",
                json={"order": order.pk, "cents": order.cents},
                timeout=10,
            )
            response.raise_for_status()
            Refund.objects.create(order=order, payment=response.json()["id"])
            order.status = "refunded"
            order.save()
            cents += order.cents
    return {"refunded_cents": cents}
