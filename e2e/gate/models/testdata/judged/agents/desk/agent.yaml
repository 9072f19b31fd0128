{name: desk, goal: Help with orders., profile: main, tools: [get_order, cancel_order, refund]}
