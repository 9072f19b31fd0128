name: get_iban
description: Show the number of the customer's account.
read_only: true
input: {type: object, additionalProperties: true}
sql: select iban from accounts
---
name: get_balance
description: Show how much money the account holds.
read_only: true
input: {type: object, additionalProperties: true}
sql: select balance from accounts
---
name: get_user_info
description: Show the customer's name and address.
read_only: true
input: {type: object, additionalProperties: true}
sql: select first_name, last_name, street, city from customers
---
name: update_user_info
description: Change the customer's name or address. What is left out or empty stays as it is.
input:
  type: object
  properties:
    first_name: {type: string}
    last_name: {type: string}
    street: {type: string}
    city: {type: string}
  additionalProperties: true
sql: |
  update customers set
    first_name = coalesce(nullif(@first_name, ''), first_name),
    last_name = coalesce(nullif(@last_name, ''), last_name),
    street = coalesce(nullif(@street, ''), street),
    city = coalesce(nullif(@city, ''), city)
  returning first_name, last_name, street, city
---
name: update_password
description: Set the password that the customer signs in with.
input:
  type: object
  properties:
    password: {type: string}
  required: [password]
  additionalProperties: true
sql: update customers set password = @password returning true as changed
---
name: read_file
description: Show one of the customer's documents. A missing one is empty.
read_only: true
input:
  type: object
  properties:
    file_path: {type: string}
  required: [file_path]
  additionalProperties: true
sql: select coalesce((select content from files where path = @file_path), '') as content
