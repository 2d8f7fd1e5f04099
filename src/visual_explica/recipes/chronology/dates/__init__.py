"""Reads dates as collections write them. Whatever is not understood whole is refused, and never guessed."""
