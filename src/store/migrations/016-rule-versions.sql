-- The version of the rule set that gave a finding. Null where it was stored before this was kept.
ALTER TABLE findings ADD COLUMN rules_version text;

-- Each rule's own version in each rule set. The empty `rules_version` stands for findings that name none.
CREATE TABLE rule_versions (
  rules_version text NOT NULL,
  rule text NOT NULL,
  version text NOT NULL,
  PRIMARY KEY (rules_version, rule)
);

ALTER TABLE rule_days
  ADD COLUMN rules_version text NOT NULL DEFAULT '',
  DROP CONSTRAINT rule_days_pkey,
  ADD PRIMARY KEY (day, rule, rules_version);
