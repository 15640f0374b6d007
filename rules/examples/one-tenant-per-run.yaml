# A run writes the rows of one tenant, and moves none to another.
# Every watched table has a tenant_id, but for those that are listed as shared.
let:
  sharedTables: [plans]
  owned: changes.filter(c, !(c.table in sharedTables))
  tenants: owned.map(c, [c.before.tenant_id, c.after.tenant_id]).flatten().filter(t, t != null).distinct()
policies:
  - checks:
      - id: one-tenant-per-run
        severity: critical
        forbid: size(tenants) > 1
        message: The run wrote rows of several tenants, ${tenants}
