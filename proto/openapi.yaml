# What the OpenAPI file says besides the routes.
openapiOptions:
  file:
    - file: shipyard/registry/v1/access.proto
      option:
        info:
          title: Shipyard
          version: v1
          description: >-
            Gate, deploy and talk to agents. A streamed response is one JSON object a line.
            An Idempotency-Key header fills a request's idempotency_key.
        securityDefinitions:
          security:
            token:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: The word Bearer, a space, and a Shipyard token.
        security:
          - securityRequirement:
              token: {}
