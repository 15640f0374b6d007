# An order can be cancelled until it ships, and changed in its first two hours.

policies:
  - for: orders
    on: [update]
    let:
      sale: caseOf(after.id)
    checks:
      - id: only-an-unshipped-order-is-cancelled
        when: sale.cancelled
        require: before.status in ["pending_payment", "processing"]
        column: status
        message: An order that is ${before.status} cannot be cancelled
      - id: cancelled-order-cancels-its-installation
        when: sale.cancelled && sale.job != null
        require: sale.jobNow.status == "cancelled"
        kind: missing_effect
        table: jobs
        message: The order is cancelled, but its installation is still booked
      - id: order-is-changed-within-two-hours
        when: changed.exists(c, c != "status") && !sale.reshipped
        require: after.status == "processing" && now - before.order_date <= hours(2)
        message: Address and speed can change only while the order is processing, within 2 hours of its placing
