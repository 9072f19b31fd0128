name: list_all_product_types
description: Show the catalogue, as each product's name and id.
read_only: true
input:
  type: object
  additionalProperties: false
sql: select jsonb_object_agg(name, product_id) as products from products
---
name: get_product_details
description: Show a product's variants, with prices and stock.
read_only: true
input:
  type: object
  properties:
    product_id: {type: string}
  required: [product_id]
  additionalProperties: false
sql:
  - sql: select * from product_details where product_id = @product_id
    expect_rows: 1
    error: No product has that id.
