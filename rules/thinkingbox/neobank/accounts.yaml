# Passwords, MFA and lockouts: how identity is confirmed, and what must go with each action.
let:
  operations: inserted("securityActions").map(action, action.operation)
  alertsSecurity: operations.exists(name, name in ["invalidate_all_sessions", "remove_mfa_device", "set_temporary_bypass"])
  verifiedByManager: [it_security, it_operations, product_engineering, compliance_risk, hr, finance_accounting]

functions:
  isVerification(action): action.operation.startsWith("send_verification")

policies:
  - for: securityActions
    on: [insert]
    let:
      person: employee(after.employee_id)
      ticket: ticketsOf(person).find(candidate, candidate.id == after.ticket_id)
      methods:
        decide:
          - { when: isExecutive(person), then: [send_verification_assistant] }
          - { when: "!(person.department in verifiedByManager)", then: [send_verification_sms] }
          - { when: managerOf(person).employment_status == "active", then: [send_verification_manager] }
          - else: [send_verification_manager, send_verification_video_call]
    checks:
      - id: account-action-links-its-ticket
        require: ticket != null
        column: ticket_id
        message: An action on an account must link a ticket of that account's owner
      - id: account-action-is-done-once
        forbid: inserted("securityActions").exists(action, action.operation == after.operation && action.id < after.id)
        message: ${after.operation} was done twice
      - id: verification-fits-the-department
        when: isVerification(after)
        expect: { operation: { oneOf: methods } }
        message: The employee's department decides how their identity is confirmed
      - id: verification-has-a-purpose
        when: isVerification(after)
        require: alertsSecurity || isEscalated(ticket)
        kind: extra_effect
        message: Identity is confirmed for a compromised password or an MFA change, and not for a plain reset
      - id: desk-does-not-unlock-or-enrol
        expect: { operation: { noneOf: [unlock_account, add_mfa_device] } }
        message: Lockouts and moves to a new MFA device are escalated, not done at the desk
      - id: enrolment-link-follows-a-bypass
        when: after.operation == "send_mfa_enrollment_link"
        require: alertsSecurity
        message: A first MFA enrolment is only explained, with no action on the account
      - id: ended-sessions-need-a-new-secret
        when: after.operation == "invalidate_all_sessions"
        require: '"force_password_reset" in operations || "remove_mfa_device" in operations'
        kind: missing_effect
        message: Sessions were ended, but the password was not reset and no MFA device was removed
      - id: lost-mfa-device-is-escalated
        when: after.operation == "remove_mfa_device"
        require: '"invalidate_all_sessions" in operations && ticket.owner == "it_ops_team"'
        kind: missing_effect
        message: A lost MFA device also ends all sessions, and goes to IT Operations
      - id: mfa-bypass-needs-approval
        when: after.operation == "set_temporary_bypass"
        require: isExecutive(person) || isMajor(ticket) || isApproved(ticket)
        message: Outside a major incident, only executives get an MFA bypass without IT Security's approval

  - when: alertsSecurity
    checks:
      - id: security-hears-of-account-risk
        require: wasEmailed(securityHead.id)
        table: emails
        message: IT Security must be told of a compromised password, a lost MFA device or a bypass
