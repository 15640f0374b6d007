# Installation visits: moving one, putting bad work right, and doing without.

functions:
  isCorrective(change): change.before.status in ["completed", "issue_reported"] && change.after.status != "cancelled"
  keepsWithoutInstallation(sale): sale.jobCancelled && !sale.cancelled && size(sale.returns) == 0

  lateInstallationPay(sale): >-
    sale.job.status != "completed" && daysBetween(sale.job.scheduled_date, sale.jobNow.scheduled_date) > 7
      ? sale.job.service_cost * delayRate(sale.buyer) : 0

policies:
  - for: jobs
    on: [update]
    let:
      sale: caseOf(after.order_id)
      # The row does not keep the reason, so it comes from the last call that moved the visit.
      reason: last(called("reschedule_installation").filter(c, c.args.job_id == after.id)).args.reschedule_reason
    checks:
      - id: visit-moves-to-a-coming-day
        when: '"scheduled_date" in changed'
        require: after.scheduled_date >= today && after.status != "cancelled"
        column: scheduled_date
        message: The visit was moved into the past, or is cancelled
      - id: corrective-visit-is-under-warranty
        when: isCorrective(change)
        require: daysSince(before.workmanship_warranty_end) <= 0 && after.status != "completed"
        message: A finished installation is revisited only for bad workmanship, while its warranty runs
      - id: long-delay-of-ours-is-compensated
        when: reason in ["technician_unavailable", "weather_delay"] && lateInstallationPay(sale) > 0
        require: refunded(sale, "late_delivery_compensation")
        kind: missing_effect
        table: refunds
        message: We put the installation off by more than 7 days, and owe part of its cost
      - id: started-installation-is-not-cancelled
        when: after.status == "cancelled"
        forbid: before.status in ["in_progress", "completed"]
        message: An installation that is ${before.status} cannot be cancelled
      - id: dropped-installation-is-refunded-and-shipping-charged
        when: keepsWithoutInstallation(sale)
        require: refunded(sale, "order_cancelled") && charged(sale, "installation_cancelled_shipping")
        kind: missing_effect
        message: A customer who keeps the appliance gets the installation's cost back, and pays for shipping
