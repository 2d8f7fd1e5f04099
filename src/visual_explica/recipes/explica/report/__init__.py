"""What the lead's report shows of each pair and sentence, and what it advises."""
