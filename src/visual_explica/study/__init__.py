"""Has people, the raters, answer the tasks of a release.

The questions are dealt out to lists, so that nothing on a list spoils a later question on it. Each list is a project in
Label Studio, and each rater takes one list. Or else raters come by one link, and `link/` deals each of them a share.
An answer that counts is a vote, and votes go into the next release.
Start reading at `study.py`.
"""
