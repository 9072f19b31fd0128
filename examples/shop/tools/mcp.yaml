name: mcp.get_order
description: Look an order up by its number.
read_only: true
proxy: {upstream: shop, tool: get_order}
---
name: mcp.refund_order
description: Pay a paid order back in full.
proxy: {upstream: shop, tool: refund_order}
