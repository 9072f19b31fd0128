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
  - resources-subscribe
  - resources-unsubscribe
  # Logging.
  - logging-set-level
  - tools-call-with-logging
  # An upstream's own requests to the client.
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
