"""Draws questions from dated pictures, so that every answer is certain and nothing but time tells it."""
