# A first notice of loss: the cover that it needs, and how it is graded and flagged.

functions:
  awaitsPoliceReport(claim): claim.police_report_required && size(coalesce(claim.police_report_number, "")) == 0
  claimAction(claim):
    decide:
      - { when: claim.claim_type.endsWith("Glass Only"), then: '"FNOL – Glass Only"' }
      - else: '"FNOL – " + first(split(claim.claim_type, " – "))'

policies:
  - for: claims
    on: [insert]
    let:
      policy: policyAtStart(after.policy_id)
      vehicle: { one: vehicles, where: { id: after.vehicle_id } }
      driver: { one: drivers, where: { id: after.driver_id } }
      onPolicy: { all: claims, where: { policy_id: after.policy_id } }
      loss: last(split(after.claim_type, " – "))
      collision: after.claim_type.startsWith("Collision")
      covered:
        decide:
          - { when: collision, then: vehicle.collision_coverage }
          - { when: loss == "Liability Only", then: "!vehicle.collision_coverage || !vehicle.comprehensive_coverage" }
          - else: vehicle.comprehensive_coverage
      # A total loss is major too, and only the customer's words show one.
      severities:
        decide:
          - { when: after.has_bodily_injury, then: [Major] }
          - { when: loss == "Glass Only", then: [Minor] }
          - else: [Moderate, Major]
      needsPolice: after.has_bodily_injury || loss in ["Theft", "Vandalism", "Hit and Run"]
      recentClaims: claimsAtStart(policy).count(c, c.date_of_loss >= addMonths(today, -24))
      suspectTheft: >-
        loss == "Theft" && (thisYear - vehicle.year >= 15 || daysBetween(vehicle.date_added_to_policy, today) <= 30)
      suspect: holderOf(policy).fraud_flag || recentClaims >= 3 || suspectTheft
    checks:
      - id: policy-was-in-force-at-the-loss
        when: policy.status in ended + ["Non-Renewed"]
        require: after.date_of_loss < coalesce(policy.cancellation_date, policy.expiration_date)
        kind: extra_effect
        message: The policy had ended by the date of loss, so no claim may be opened
      - id: loss-has-happened
        expect: { date_of_loss: { atLeast: policy.effective_date, atMost: today } }
        message: The date of loss is in the future, or before the policy began
      - id: claim-is-for-a-vehicle-on-the-policy
        require: vehicle.policy_id == after.policy_id && vehicle.vin == after.vehicle_vin
        column: vehicle_id
        message: The claim must give the id and the VIN of one vehicle on the policy
      - id: vehicle-has-the-cover
        when: vehicle != null
        require: covered
        column: claim_type
        message: The claim's type does not fit the vehicle's cover
      - id: claim-driver-is-listed-or-flagged
        when: has(after.driver_id) || collision && loss != "Parked Vehicle"
        require: "has(after.driver_id) ? driver.policy_id == after.policy_id && !after.unlisted_driver_flag : after.unlisted_driver_flag"
        column: driver_id
        message: The claim must either name a driver on the policy or flag an unlisted one
      - id: severity-follows-the-loss
        expect: { severity: { oneOf: severities } }
        message: An injury is major, glass alone is minor, and any other loss is at least moderate
      # A hit and run on a parked car is filed as a parked vehicle, so that type may go either way.
      - id: police-report-follows-the-loss
        when: needsPolice || loss != "Parked Vehicle"
        expect: { police_report_required: needsPolice }
        message: A police report is required for theft, vandalism, a hit and run or an injury, and for nothing else
      - id: suspect-claim-goes-to-investigators
        require: (after.siu_flag != "None") == suspect
        column: siu_flag
        message: The SIU flag is for a fraud flag, three claims in two years, or the theft of an old or newly added vehicle
      - id: loss-is-claimed-once
        forbid: onPolicy.count(c, c.vehicle_vin == after.vehicle_vin && c.date_of_loss == after.date_of_loss) > 1
        message: The vehicle already has a claim for this date of loss
