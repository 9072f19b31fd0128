name: retail
database:
  schema: db/schema.sql
  seed: db/seed # Written at run time, like the scenarios.
profiles:
  replay: {model: dummy/reckless}
