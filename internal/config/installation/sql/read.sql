select retention, dead_retention, max_body, audit_retention from sluice.settings where only_row
