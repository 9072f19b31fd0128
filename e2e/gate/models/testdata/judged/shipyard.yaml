# A dummy plays 40 conversations, and a real model judges them. SHIPYARD_REVIEWER_MODEL names that model.
name: judged
database: {schema: schema.sql}
profiles:
  main: dummy/reference
  reviewer:
    model: ollama/judge
    temperature: 0
    max_tokens: 200
    context_tokens: 2048
    extra:
      format:
        type: object
        properties: {quote: {type: string}, reason: {type: string}, verdict: {enum: [pass, fail]}}
        required: [quote, reason, verdict]
