"""`make bench`. Speed targets are ratios to a floor that is measured in the same run."""
