"""The shop's HTTP API."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.views.decorators.http import require_GET, require_POST

from shop import refunds


def healthy(_: HttpRequest) -> HttpResponse:
    return HttpResponse("ok")


@require_GET
def order(_: HttpRequest, order_id: int) -> JsonResponse:
    return JsonResponse(refunds.get_order(order_id))


@require_POST
def refund(_: HttpRequest, order_id: int) -> JsonResponse:
    return JsonResponse(refunds.refund_order(order_id))


urlpatterns = [
    path("healthz", healthy),
    path("orders/<int:order_id>", order),
    path("orders/<int:order_id>/refund", refund),
]
