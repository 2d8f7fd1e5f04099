"""What people see in Label Studio: every screen, its guidelines, and the default consent text."""
