"""The experiments of Kent, Richards and Johnson, and a verdict on each of their claims."""
