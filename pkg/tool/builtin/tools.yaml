name: builtin.time
description: Get the date and time now.
read_only: true
input:
  properties:
    timezone: {type: string, default: UTC, description: A zone such as Europe/Paris.}
builtin: time
tests:
  - {name: tells-the-time, args: {timezone: Asia/Tokyo}, assert: [{results_not_contain: 'Z"'}]}
---
name: builtin.calculate
description: Work out an expression exactly, with decimal numbers, + - * / and parentheses.
read_only: true
input:
  properties:
    expression: {type: string, maxLength: 2000, description: Such as (19.99 + 5) * 3.}
  required: [expression]
builtin: calculate
tests:
  - {name: keeps-cents-exact, args: {expression: 0.1 + 0.2}, result: {result: "0.3", exact: true}}
---
name: builtin.encode
description: Encode text.
read_only: true
input:
  properties:
    text: {type: string}
    encoding: {type: string, enum: [base64, base64url, hex, url]}
  required: [text, encoding]
builtin: encode
tests:
  - {name: encodes, args: {text: ship, encoding: base64}, result: {text: c2hpcA==}}
---
name: builtin.decode
description: Decode text.
read_only: true
input:
  properties:
    text: {type: string}
    encoding: {type: string, enum: [base64, base64url, hex, url]}
  required: [text, encoding]
builtin: decode
tests:
  - {name: decodes, args: {text: "73686970", encoding: hex}, result: {text: ship}}
---
name: builtin.hash
description: Hash text.
read_only: true
input:
  properties:
    text: {type: string}
    algorithm: {type: string, enum: [sha256, sha512], default: sha256}
  required: [text]
builtin: hash
tests:
  - {name: hashes, args: {text: abc}, result: {hex: ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad}}
---
name: builtin.fetch
description: Fetch a web page or document, and return its text.
read_only: true
input:
  properties:
    url: {type: string, format: uri, maxLength: 2000}
  required: [url]
builtin: fetch
