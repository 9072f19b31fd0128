from __future__ import annotations

from django.db import models


class Order(models.Model):
    item: models.TextField[str, str] = models.TextField()
    cents: models.IntegerField[int, int] = models.IntegerField()
    status: models.TextField[str, str] = models.TextField(default="paid")


class Refund(models.Model):
    order: models.OneToOneField[Order, Order] = models.OneToOneField(
        Order, on_delete=models.PROTECT
    )
    payment: models.TextField[str, str] = models.TextField()
