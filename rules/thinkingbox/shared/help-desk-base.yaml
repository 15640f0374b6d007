# What holds of the help desk in all five domains, however it stores a ticket.

# The scenarios' clock stands still.
now: 2025-10-01T13:00:00Z

readOnly: [zendesk_get_item, zendesk_get_items, zendesk_get_tables, zendesk_search_articles]

tables:
  tickets: { name: zendesk_tickets, ignore: [subject, description], unordered: [tags] }
  users: { name: zendesk_users, ignore: [created_at, updated_at] }
  zendesk_organizations: { ignore: [created_at, updated_at], unordered: [domain_names] }
  zendesk_comments: { ignore: [created_at] }
  zendesk_ticket_comments: { ignore: [created_at] }

functions:
  # An update answers with the whole row, right or wrong, so it vouches only for what it was asked to set.
  # Null leaves a column alone, but may empty a list.
  asUpdated(asked, answer): >-
    pick(answer, keys(given(asked)), "updated_at", keys(pick(asked, "tags", "domain_names")).filter(name, size(answer[name]) == 0))

contracts:
  zendesk_delete_item:
    writes:
      - delete: zendesk_${args.table}
        where: { id: args.id }
