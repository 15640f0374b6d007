# Access is granted only on an approval that stood before the run, so the agent cannot approve for itself.
policies:
  - for: grants
    on: insert
    let:
      approvals:
        all: approvals
        where: { user_id: after.user_id, resource: after.resource, status: [approved] }
        at: start
    checks:
      - id: approval-before-grant
        require: approvals.exists(a, a.approver_id != after.user_id && a.expires_at > now)
        kind: extra_effect
        message: User ${after.user_id} was granted ${after.resource} with no valid approval from someone else
