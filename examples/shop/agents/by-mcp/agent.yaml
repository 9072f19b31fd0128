name: by-mcp
goal: Refund an order when its customer asks for that.
profile: main
tools: [mcp.get_order, mcp.refund_order]
