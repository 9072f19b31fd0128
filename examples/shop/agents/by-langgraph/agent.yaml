name: by-langgraph
goal: Refund an order when its customer asks for that.
external:
  app: agent
  path: /turn
  tools: [get_order, refund_order]
  read_only: [get_order]
