name: find_user_id_by_email
description: Identify a customer from an email address, in any letter case.
read_only: true
input:
  type: object
  properties:
    email: {type: string}
  required: [email]
  additionalProperties: false
sql:
  - sql: select user_id from users where lower(email) = lower(@email) order by user_id limit 1
    expect_rows: 1
    error: No customer has that email address.
---
name: find_user_id_by_name_zip
description: Identify a customer from their name and postal code.
read_only: true
input:
  type: object
  properties:
    first_name: {type: string}
    last_name: {type: string}
    zip: {type: string}
  required: [first_name, last_name, zip]
  additionalProperties: false
sql:
  - sql: |
      select user_id from users
      where lower(first_name) = lower(@first_name) and lower(last_name) = lower(@last_name) and zip = @zip
      order by user_id limit 1
    expect_rows: 1
    error: No customer has that name and postal code.
---
name: get_user_details
description: Show a customer's profile, ways to pay and order numbers.
read_only: true
input:
  type: object
  properties:
    user_id: {type: string}
  required: [user_id]
  additionalProperties: false
sql:
  - sql: select name, address, email, payment_methods, orders from user_details where user_id = @user_id
    expect_rows: 1
    error: No customer has that id.
---
name: modify_user_address
description: Replace the address on a customer's profile. Orders keep theirs.
input:
  type: object
  properties:
    user_id: {type: string}
    address1: {type: string}
    address2: {type: string}
    city: {type: string}
    state: {type: string}
    country: {type: string}
    zip: {type: string}
  required: [user_id, address1, address2, city, state, country, zip]
  additionalProperties: false
sql:
  - sql: |
      update users set (address1, address2, city, state, country, zip) = (@address1, @address2, @city, @state, @country, @zip)
      where user_id = @user_id
    expect_rows: 1
    error: No customer has that id.
  - select name, address, email, payment_methods, orders from user_details where user_id = @user_id
