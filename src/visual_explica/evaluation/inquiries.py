"""What a build asks of a model, and what is stored of the reply."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from visual_explica.evaluation.reading.reply_text import final_text
from visual_explica.services.completions import Completion
from visual_explica.services.failures import RefusedError, UnusableError

_DECLINING = re.compile(
    r"\b(sorry|cannot|can.t|unable|not able|not sure|unclear|won.t|hard to (say|tell))\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Inquiry:
    """A prompt, perhaps about one picture. For a question that `is_yes_or_no`, the probability of "yes" is wanted."""

    prompt: str
    image_id: str | None = None
    is_yes_or_no: bool = False


@dataclass(frozen=True)
class Answer:
    """A model's reply to an inquiry.

    Attributes:
        yes: The probability of "yes", where the model gives one.
        refusal: The provider's words, if it refused the picture or the prompt. The text is then empty.
    """

    text: str
    yes: float | None = None
    refusal: str | None = None

    @property
    def agreement(self) -> float:
        """Returns the probability of "yes", or else 1 for a reply that says so and 0 for any other."""
        return float(self.verdict == "yes") if self.yes is None else self.yes

    @property
    def verdict(self) -> str | None:
        """Returns "yes" or "no" if the text says one of them."""
        text = final_text(self.text).casefold()
        opening = re.match(r"\W*(?:answer\W*)?(yes|no)\b", text)
        if opening:
            return opening[1]
        marked = re.findall(r"\banswer(?: is)?\W{0,9}(yes|no)\b", text)
        if marked:
            return str(marked[-1])
        words = set(re.findall(r"\b(?:yes|no)\b", text[:80]))
        return words.pop() if len(words) == 1 and not _DECLINING.search(text) else None


def check_reply(inquiry: Inquiry, completion: Completion) -> None:
    """Raises `RefusedError` if a model or its filter declines, and `UnusableError` if a judge gives no verdict."""
    text = final_text(completion.text).strip()
    has_answer = Answer(text).verdict if inquiry.is_yes_or_no else "{" in text
    if completion.ending == "blocked" or (not has_answer and _DECLINING.search(text)):
        raise RefusedError(text or completion.finish_reason)
    if inquiry.is_yes_or_no and not has_answer:
        raise UnusableError(f"It says neither yes nor no, so another model may suit better: {text[:80]!r}")


def judgement_of(text: str, first_tokens: Sequence[tuple[str, float]]) -> Answer:
    """Returns the answer to a question of yes or no. Its first token gives a probability only if it is the verdict."""
    answer = Answer(text)
    is_verdict = bool(first_tokens) and _word(first_tokens[0][0]) == answer.verdict
    return Answer(text, share_of_yes(first_tokens)) if is_verdict else answer


def share_of_yes(log_probabilities: Sequence[tuple[str, float]]) -> float | None:
    """Returns the probability of "yes" among the tokens that spell yes or no, or None if none does."""
    mass = {"yes": 0.0, "no": 0.0}
    for token, log_probability in log_probabilities:
        if _word(token) in mass:
            mass[_word(token)] += math.exp(log_probability)
    total = mass["yes"] + mass["no"]
    return mass["yes"] / total if total else None


def _word(token: str) -> str:
    return token.strip(" \n*.\u2581\u0120").casefold()
