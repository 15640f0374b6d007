# A document is handed over as a link that lasts a day, and belongs to the request's ticket.

policies:
  - for: documents
    on: [insert]
    checks:
      - id: link-lasts-a-day
        require: abs(after.expires_at - (now + hours(24))) <= minutes(1)
        column: expires_at
        message: A document link must expire 24 hours from now
      - id: link-belongs-to-the-request
        require: written("tickets").exists(t, t.id == after.ticket_id && t.request_category == "Documents")
        column: ticket_id
        message: The link is not filed under this run's document ticket
