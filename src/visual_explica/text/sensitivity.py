"""Recognises sentences on sex, whether or not their table marks them."""

import re

# A word list errs on the side of not generating. It cannot be complete, which is why marked pairs need approval.
_SEXUAL = re.compile(
    r"\b(?:sex(?:y|ual\w*|t(?:ed|ing|s))?|porn\w*|prostitut\w+|brothels?|hookers?|strip(?:per|tease)s?|strip club"
    r"|nud(?:es?|ity|ists?)|naked|topless|undress\w*|erotic\w*|intercourse|orgasms?|orgy|masturbat\w+|condoms?"
    r"|rap(?:e[ds]?|ing|ists?)|molest\w+|grop(?:e[ds]?|ing)|incest\w*|pa?edophil\w+|seduc\w+|fuck\w*|virginity"
    r"|genital\w*|penis|vagina|breasts|lingerie|(?:make|makes|made|making) love|(?:sleeps?|slept|sleeping) together"
    r"|slept with (?!the\b|an?\b)\w+|(?:ha[ds]|have|having) an affair|strip(?:s|ped)? (?:for|off))\b",
    re.IGNORECASE,
)


def is_sexual(sentence: str) -> bool:
    return bool(_SEXUAL.search(sentence))
