name: by-api
goal: Refund an order when its customer asks for that.
profile: main
tools: [api.get_order, api.refund_order]
