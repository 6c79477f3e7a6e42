version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nolintlint, revive, testifylint, unconvert, usetesting]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling, rela]
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # Many results here are exact, bit for bit, and the tests mean to say so.
      disable: [float-compare]
  exclusions:
    presets: [std-error-handling]
    rules:
      # cgo rewrites calls into expressions that trip these two checks.
      - linters: [gocritic]
        text: "dupSubExpr|dupImport"
      # The one field of each public type is reached by a cast of its pointer.
      - linters: [unused]
        path: '^[a-z]+\.go$'
        text: "^field [a-z] is unused"
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-parallel-runners: true
