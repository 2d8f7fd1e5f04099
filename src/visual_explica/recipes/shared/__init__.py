"""What every recipe is, and the parts that recipes have in common."""
