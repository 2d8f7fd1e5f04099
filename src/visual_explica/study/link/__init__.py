"""The study on our own page, which raters reach by one link.

A build says which questions are open (`opening.py`). Each rater who consents is dealt a share of them (`dealing.py`).
Their answers go into the study's log, and are counted and released like any others. Start reading at `interview.py`.
"""
