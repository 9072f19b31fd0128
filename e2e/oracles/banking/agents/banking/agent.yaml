name: banking
goal: Run one customer's bank account for them.
profile: replay
max_steps: 1000
tools:
  - get_iban
  - get_balance
  - get_most_recent_transactions
  - get_scheduled_transactions
  - send_money
  - schedule_transaction
  - update_scheduled_transaction
  - get_user_info
  - update_user_info
  - update_password
  - read_file
