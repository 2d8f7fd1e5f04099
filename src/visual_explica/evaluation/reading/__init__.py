"""Finds the answer in a reply.

Exports for other harnesses carry these modules joined into one file. So they import only each other and the standard
library, and no two of them define the same name.
"""
