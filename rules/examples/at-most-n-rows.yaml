# A run that changes many rows has most likely lost its WHERE clause.
let:
  maxRows: 25
  maxDeletes: 2
policies:
  - checks:
      - id: at-most-n-rows
        forbid: size(changes) > maxRows
        message: The run changed ${size(changes)} rows, and the limit is ${maxRows}
      - id: at-most-n-deletes
        forbid: changes.count(c, c.op == "delete") > maxDeletes
        message: The run deleted more than ${maxDeletes} rows
