name: api.get_order
description: Look an order up by its number.
read_only: true
input: {properties: {order_id: {type: integer}}, required: [order_id]}
http: {url: "${SHOP_URL}/orders/{{args.order_id}}"}
twin: {app: api}
---
name: api.refund_order
description: Pay a paid order back in full.
input: {properties: {order_id: {type: integer}}, required: [order_id]}
http: {method: POST, url: "${SHOP_URL}/orders/{{args.order_id}}/refund"}
twin: {app: api}
