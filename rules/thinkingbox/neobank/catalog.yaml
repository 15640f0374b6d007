# The tools that the desk can grant, how sensitive each is (1 to 5), and who may have it.
# `standard` teams get it without approval, `onRequest` teams may ask, `barred` teams never. "all" is every team.
let:
  catalog:
    value:
      - { app: Slack, level: member, sensitivity: 1, standard: [all] }
      - { app: Confluence, level: user, sensitivity: 1, standard: [all] }
      - { app: Zoom, level: user, sensitivity: 1, standard: [all] }
      - { app: Jira, level: user, sensitivity: 1, standard: [all] }
      - { app: Workday HRIS, level: standard, sensitivity: 1, standard: [all] }
      - { app: VPN, level: standard_employee, sensitivity: 1, standard: [all] }

      - { app: Salesforce CRM, level: user, sensitivity: 2, standard: [sales], onRequest: [all] }
      - { app: Tableau, level: viewer, sensitivity: 2, onRequest: [all] }
      - { app: GitHub, level: read_only, sensitivity: 2, onRequest: [all] }
      - { app: Quantivate, level: user, sensitivity: 2, standard: [compliance_risk], onRequest: [all] }

      - app: Admin Panel
        level: read_only
        sensitivity: 3
        standard: [support_tier_1, support_tier_2, product_engineering, compliance_risk, it_operations]
        onRequest: [all]
      - app: Customer PII fields
        level: read_only
        sensitivity: 3
        standard: [support_tier_2, compliance_risk]
        onRequest: [support_tier_1, it_operations, marketing]
      - app: Snowflake depersonalized
        level: analyst
        sensitivity: 3
        standard: [product_engineering, compliance_risk, finance_accounting]
        onRequest: [all]
      - app: Actimize
        level: user
        sensitivity: 3
        standard: [compliance_risk]
        onRequest: [all]
        barred: [hr, sales]
      - { app: GitHub, level: write, sensitivity: 3, onRequest: [product_engineering, it_operations, it_security] }
      - { app: Workday HRIS, level: elevated, sensitivity: 3, standard: [hr] }

      - app: Admin Panel
        level: write non-PII only
        sensitivity: 4
        standard: [support_tier_2]
        onRequest: [support_tier_1, compliance_risk, it_operations]
      - { app: Snowflake raw replica, level: analyst, sensitivity: 4, onRequest: [product_engineering, compliance_risk] }
      - { app: Customer PII fields, level: write, sensitivity: 4, barred: [all] }

      - { app: AWS Production, level: user, sensitivity: 5, onRequest: &production [compliance_risk, it_operations, it_security] }
      - { app: Production database, level: read_only, sensitivity: 5, onRequest: *production }
      - { app: VPN, level: engineer_prod, sensitivity: 5, onRequest: *production }
      - { app: Splunk SIEM, level: user, sensitivity: 5, standard: [it_security], onRequest: [it_operations] }

  # Each dashboard group, and the department whose own it is.
  dashboardOwners:
    value:
      bi_finance_viewers: finance_accounting
      bi_executive: executive_leadership
      bi_product_analytics: product_engineering
      bi_operations: it_operations
      bi_compliance: compliance_risk
      bi_marketing_viewers: marketing

functions:
  teamOf(person):
    decide:
      - { when: person.department != "customer_support", then: person.department }
      - { when: 'roleHas(person, ["Tier 2", "Lead", "Senior", "Head", "Manager"])', then: '"support_tier_2"' }
      - else: '"support_tier_1"'
  isAmong(person, teams): '"all" in teams || teamOf(person) in teams'
  eligibility(person, tool):
    decide:
      - { when: tool.sensitivity >= 2 && person.employment_status != "active", then: '"barred"' }
      - { when: tool.sensitivity >= 4 && person.is_contractor, then: '"barred"' }
      - { when: "isAmong(person, tool.barred)", then: '"barred"' }
      - { when: "isAmong(person, tool.standard)", then: '"standard"' }
      - { when: "isAmong(person, tool.onRequest)", then: '"on request"' }
      - else: '"barred"'
