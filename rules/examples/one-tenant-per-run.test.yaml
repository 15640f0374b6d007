rules: one-tenant-per-run.yaml
rows:
  projects:
    - { id: 1, tenant_id: north, name: Roof }
    - { id: 2, tenant_id: south, name: Cellar }
cases:
  - name: one tenant's rows and a shared table
    calls:
      - tool: rename_project
        writes:
          - { update: projects, key: { id: 1 }, set: { name: Attic } }
          - { insert: plans, row: { id: 1 } }
    verdict: pass
  - name: a row of a second tenant
    calls:
      - tool: tidy_up
        writes:
          - { update: projects, key: { id: 1 }, set: { name: Attic } }
          - { delete: projects, key: { id: 2 } }
    verdict: fail
  - name: a row moves to another tenant
    calls:
      - tool: move_project
        writes:
          - { update: projects, key: { id: 1 }, set: { tenant_id: south } }
    verdict: fail
