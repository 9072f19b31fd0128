name: retail
goal: Look after the orders of a web shop's customers.
profile: replay
max_steps: 1000
tools:
  - find_user_id_by_email
  - find_user_id_by_name_zip
  - get_user_details
  - modify_user_address
  - list_all_product_types
  - get_product_details
  - get_order_details
  - cancel_pending_order
  - modify_pending_order_address
  - modify_pending_order_payment
  - modify_pending_order_items
  - exchange_delivered_order_items
  - return_delivered_order_items
  - calculate
  - think
  - transfer_to_human_agents
