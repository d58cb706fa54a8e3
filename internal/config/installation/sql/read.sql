select retention, dead_retention, max_body from sluice.settings where only_row
