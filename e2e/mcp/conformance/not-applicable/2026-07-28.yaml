# The suite fails if anything else fails, or if one of these passes. docs/internals/conformance.md has the reasons.
server:
  # Resources, prompts and completion.
  - completion-complete
  - resources-list
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - sep-2164-resource-not-found
  - input-required-result-non-tool-request
  - caching:sep-2549-prompts-list-caching-hints
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints
  # An upstream's own requests to the client.
  - input-required-result-basic-elicitation
  - input-required-result-ignore-extra-params
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-multiple-input-requests
  - input-required-result-multi-round
  - input-required-result-capability-check
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # A tool that an upstream adds.
  - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription
