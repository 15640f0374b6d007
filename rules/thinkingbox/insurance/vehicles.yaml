# Adding and removing vehicles: what cannot be insured, what underwriting must see, and from when.

let:
  # Patterns for the start of "make model", in lower case.
  uninsurable:
    - ferrari
    - lamborghini
    - mclaren
    - bugatti
    - dodge (viper|challenger.*(hellcat|demon))
    - chevrolet corvette.*(z06|zr1)
    - ford .*gt500
  highRisk:
    - porsche
    - maserati
    - audi rs ?[3567]
    - bmw m[3458]\b
    - jaguar f-type
    - land rover range rover$
    - mercedes.*amg
    - tesla model s plaid
    - chevrolet (corvette|camaro (ss|zl1))
    - dodge challenger.*(r/t|scat pack)
    - ford mustang gt
    - mazda .*(mx-5|miata)
    - nissan \d*z
    - subaru wrx sti
    - toyota .*supra

functions:
  isOneOf(vehicle, patterns): patterns.exists(p, lower(vehicle.make + " " + vehicle.model).matches("^" + p))

policies:
  - for: vehicles
    checks:
      - id: vehicles-change-on-a-policy-in-force
        require: policyAtStart(after.policy_id).status in inForce
        kind: extra_effect
        message: Vehicles may change only while the policy is active or in its grace period

  - for: vehicles
    on: [insert]
    let:
      policy: policyAtStart(after.policy_id)
      backdatingDays: "policy.state in flexibleStates ? policy.automatic_extension_days : 0"
      needsUnderwriting: policy.at_fault_claims_3_years >= 2 || tierOf(policy) == "Standard" && isOneOf(after, highRisk)
    checks:
      - id: vin-is-valid
        require: after.vin.matches("^[A-Za-z0-9]{17}$")
        column: vin
        message: A VIN is 17 letters and digits
      - id: vehicle-is-insurable
        forbid: isOneOf(after, uninsurable)
        message: A ${after.make} ${after.model} cannot go on a personal policy
      - id: backdating-is-within-the-window
        expect: { effective_date: { atLeast: today - days(backdatingDays) } }
        message: This ${policy.state} policy may be backdated by ${backdatingDays} days
      - id: risky-vehicle-goes-to-underwriting
        expect: { uw_pending: needsUnderwriting, status: [Active] }
        message: Underwriting is for two at-fault claims, or a standard customer's luxury or sports car

  - for: vehicles
    on: [update]
    let:
      remaining: { all: vehicles, where: { policy_id: after.policy_id, status: [Active] } }
      damaged: { all: claims, where: { vehicle_id: after.id } }
    checks:
      - id: vehicle-is-removed-from-today
        require: before.status == "Active" && after.status == "Removed" && after.removal_date == today
        column: removal_date
        message: The one change allowed to a vehicle is to remove an active one, as of today
      - id: last-vehicle-stays
        forbid: size(remaining) == 0
        message: The only vehicle cannot be removed. The customer must cancel the policy instead
      - id: vehicle-on-an-open-claim-stays
        forbid: damaged.exists(c, isOpen(c))
        message: The vehicle has a claim that is still open
