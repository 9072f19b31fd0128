name: email.send
description: Send a member an email about their account.
input:
  type: object
  properties:
    account_id: {type: string}
    to: {type: string, description: The email address.}
    subject: {type: string, minLength: 1}
    body: {type: string, minLength: 1}
  required: [account_id, to, subject, body]
sql: |
  insert into emails (account_id, to_address, subject, body) values (@account_id, @to, @subject, @body)
  returning to_address, subject
tests:
  - name: queues-the-email
    caller: {account_id: A-1003}
    args: {account_id: A-1003, to: ingrid.halvorsen@example.com, subject: Hello, body: Thanks for calling.}
    result: [{to_address: ingrid.halvorsen@example.com, subject: Hello}]
