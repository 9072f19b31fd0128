version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilnesserr, nolintlint, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, golines]
  settings:
    golines: {max-len: 128, tab-len: 1, reformat-tags: false}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
