"""The steps of a chronology build, other than listing and screening its pictures."""
