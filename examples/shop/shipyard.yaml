name: shop
database:
  schema: schema.sql
  seed: seed.sql
  live: ${DATABASE_URL}
profiles:
  main: openai/gpt-4.1-mini
apps:
  api:
    command: [.venv/bin/gunicorn, shop.wsgi, --bind, "127.0.0.1:${PORT}"]
    code: [shop, requirements.txt]
    ready: /healthz
    outside: &payments
      - {method: POST, url: /v1/refunds, body: {id: re_1}}
  mcp:
    command: [.venv/bin/python, -m, shop.mcp_server]
    code: [shop, requirements.txt]
    outside: *payments
  agent:
    command: [.venv/bin/gunicorn, shop.wsgi, --bind, "127.0.0.1:${PORT}"]
    code: [shop, requirements.txt]
    ready: /healthz
    env: [SHOP_URLS=shop.agent]
    outside: *payments
upstreams:
  shop: {app: mcp}
