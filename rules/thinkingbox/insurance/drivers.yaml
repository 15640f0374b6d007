# Adding, excluding and removing drivers.

policies:
  - for: drivers
    let:
      policy: policyAtStart(after.policy_id)
    checks:
      - id: drivers-change-on-a-policy-in-force
        require: policy.status in inForce
        kind: extra_effect
        message: Drivers may change only while the policy is active or in its grace period
      - id: driver-change-is-effective-today
        expect: { effective_date: today }
        message: A change of drivers always takes effect today
      - id: exclusion-is-legal-in-the-state
        when: after.status == "Excluded"
        require: policy.state in flexibleStates
        column: status
        message: Drivers cannot be excluded in ${policy.state}

  - for: drivers
    on: [insert]
    let:
      excluded: after.status == "Excluded"
      listed: { all: drivers, where: { policy_id: after.policy_id } }
    checks:
      - id: new-driver-is-rated-or-excluded
        expect: { status: [Rated, Excluded], exclusion_form_required: excluded }
        message: A new driver is either rated, or excluded with a form to sign
      - id: rated-driver-has-a-license
        when: after.status == "Rated"
        require: size(after.license_number) > 0 && after.license_state.matches("^[A-Z]{2}$")
        column: license_number
        message: A rated driver needs a license number and the code of its state
      - id: driver-is-listed-once
        forbid: >-
          listed.exists(d, d.id != after.id && d.status != "Removed"
            && (lower(d.name) == lower(after.name) && d.date_of_birth == after.date_of_birth
              || has(d.license_number) && d.license_number == after.license_number))
        message: This person or license is already on the policy

  - for: drivers
    on: [update]
    let:
      driven: { all: claims, where: { driver_id: after.id } }
    checks:
      - id: driver-update-changes-the-status
        expect: { status: { noneOf: before.status } }
        message: The driver's dates were rewritten, though the status stayed the same
      - id: insured-is-not-removed
        when: after.status == "Removed"
        forbid: before.is_named_insured || before.is_co_insured
        message: Removing the named insured or the co-insured is a contract change, which policy services must make
      - id: driver-on-an-open-claim-stays
        when: after.status == "Removed"
        forbid: driven.exists(c, isOpen(c))
        message: The driver is named on a claim that is still open
