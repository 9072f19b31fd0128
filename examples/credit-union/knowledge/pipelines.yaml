# Both search by keywords, so they need no model. To search by meaning too, add for example:
#   embedding: ollama/all-minilm
name: fees
description: Search the fee schedule for today's prices, when each fee applies, and how to avoid it.
documents: [docs/fee-schedule.md]
tests:
  - {query: penalty for paying off a loan early, document: fee-schedule.md, top_k: 1}
---
name: handbook
description: Search the member handbook for holidays, what each branch offers, and what to bring.
documents: [docs/handbook/*.md]
tests:
  - {query: open on Thanksgiving, document: holidays.md, top_k: 1}
  - {query: where can I get a document notarized, document: branch-services.md, top_k: 1}
