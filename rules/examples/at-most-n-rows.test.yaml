rules: at-most-n-rows.yaml
rows:
  notes: [{ id: 1 }, { id: 2 }, { id: 3 }]
cases:
  - name: two deletes pass
    calls:
      - &two
        tool: delete_notes
        writes:
          - { delete: notes, key: { id: 1 } }
          - { delete: notes, key: { id: 2 } }
    verdict: pass
  - name: a third, in another call, fails
    calls:
      - *two
      - tool: delete_notes
        writes:
          - { delete: notes, key: { id: 3 } }
    verdict: fail
    findings: [at-most-n-deletes]
