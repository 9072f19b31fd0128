name: by-langgraph
goal: Refund an order when its customer asks for that.
external: {app: agent, path: /turn}
