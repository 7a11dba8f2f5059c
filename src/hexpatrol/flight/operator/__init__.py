"""The operator's side of a flight: giving orders, each vehicle's status, and what happened."""
