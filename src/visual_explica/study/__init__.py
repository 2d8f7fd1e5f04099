"""Has people, the raters, answer the tasks of a release.

Raters come by one link, and `link/` deals each of them a share in which nothing spoils a later question.
An answer that counts is a vote, and votes go into the next release.
`study.py` reads the log, `advancing.py` adds what is still to be asked, and `progress.py` says where the study stands.
"""
