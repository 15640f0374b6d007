rules: approval-before-grant.yaml
now: 2026-03-01T12:00:00Z
rows:
  approvals:
    - { id: 1, user_id: 5, resource: billing, approver_id: 9, status: approved, expires_at: 2026-03-02T00:00:00Z }
cases:
  - name: an approved grant passes
    calls:
      - &grant
        tool: grant_access
        writes:
          - { insert: grants, row: { id: 1, user_id: 5, resource: billing } }
    verdict: pass
  - name: the approval has run out
    now: 2026-03-03T12:00:00Z
    calls: [*grant]
    verdict: fail
  - name: the run approves the request itself
    rows:
      approvals:
        - { id: 1, status: pending }
    calls:
      - tool: approve
        writes:
          - { update: approvals, key: { id: 1 }, set: { status: approved } }
      - *grant
    verdict: fail
    findings: [approval-before-grant]
