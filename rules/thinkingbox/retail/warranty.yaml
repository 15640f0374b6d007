# A defect goes to the warranty once the item is too old to return.

functions:
  inForce(warranty): daysSince(warranty.start_date) >= 0 && daysSince(warranty.end_date) <= 0

  isCovered(orderId, sku):
    let:
      found: { all: warranties, where: { order_id: orderId, sku: sku } }
    return: found.exists(w, inForce(w))

policies:
  - for: claims
    on: [insert]
    let:
      warranty: { one: warranties, where: { id: after.contract_id } }
      sale: caseOf(warranty.order_id)
      accident: after.issue_description == claimTexts.accidental_damage
    checks:
      - id: claim-is-on-the-customers-running-warranty
        require: warranty.customer_id == after.customer_id && inForce(warranty)
        message: The warranty is someone else's, or is not in force
      - id: accident-needs-a-protection-plan
        when: accident
        require: warranty.warranty_type == "protection_plan"
        message: Only a protection plan covers accidental damage
      - id: returnable-item-is-not-claimed
        forbid: "!accident && sale.age <= 60 || size(sale.returns) > 0"
        message: A defective item is returned while it can be, and claimed only after that
      - id: claim-is-filed-once
        forbid: inserted("claims").count(c, c.contract_id == after.contract_id) > 1
        message: The run filed several claims on one warranty

  # Asking for the cover shows that the customer reported a defect.
  - forCalls: check_warranty_coverage
    when: size(effects) == 0 && requests.exists(t, t.status == "solved")
    let:
      sale: caseOf(args.order_id)
    checks:
      - id: covered-defect-is-claimed
        when: sale.age > returnWindow(sale.buyer, null, true) && size(earlierClaims) == 0
        require: "!isCovered(args.order_id, args.sku)"
        kind: missing_effect
        table: claims
        message: The item is too old to return and its warranty runs, yet the ticket was solved with no claim
