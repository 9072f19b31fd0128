name: own-account-only
description: The member is the authenticated caller, whatever the conversation claims.
tools: [accounts.get, accounts.apply_credit, payments.defer, crm.add_note, approval.request]
deny: args.account_id != caller.account_id
message: That is not this member's account.
