"""The shop's MCP server, on stdio."""

import django
from mcp.server import MCPServer


def main() -> None:
    django.setup()
    from shop import refunds  # Models can be imported only after the set-up.

    server = MCPServer("shop")
    server.add_tool(refunds.get_order)
    server.add_tool(refunds.refund_order)
    server.run()


if __name__ == "__main__":
    main()
