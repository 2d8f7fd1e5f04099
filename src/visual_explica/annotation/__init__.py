"""Puts offers before people, logs their answers, and counts their votes."""
