# A dummy plays 40 conversations, and a real model judges them. SHIPYARD_MODEL_REVIEWER names that model.
name: judged
database: {schema: schema.sql}
profiles:
  main: dummy/reference
  reviewer: {model: ollama/judge, temperature: 0, max_tokens: 200, context_tokens: 2048}
