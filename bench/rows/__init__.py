"""Each row is a function that takes the lab, and yields figures and counts."""
