"""What a judge's server may send, beyond the faults of any service. It is a mock on loopback."""

import math

import pytest

from tests.support.chat import MODEL, completion, refusal
from visual_explica.core.errors import InputError
from visual_explica.evaluation.asked_model import AskedModel
from visual_explica.evaluation.inquiries import Inquiry
from visual_explica.workspace.store import Store

CUT_OFF = completion("", "length", reasoning_content="Yes or no? The picture shows")


@pytest.fixture
def store():
    return Store(None)


@pytest.fixture
def judge(store):
    def scores(*prompts):
        inquiries = [Inquiry(prompt, is_yes_or_no=True) for prompt in prompts]
        answers = AskedModel(MODEL, "judge.model", store, bytes).ask(inquiries, "Judging")
        return [answers[inquiry].agreement if inquiry in answers else None for inquiry in inquiries]

    return scores


def with_tokens(text, chosen, *others):
    reply = completion(text)
    first, *top = ({"token": token, "logprob": math.log(share)} for token, share in (chosen, *others))
    reply["choices"][0]["logprobs"] = {"content": [first | {"top_logprobs": top}]}
    return reply


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (with_tokens("Yes", ("Yes", 0.9), ("No", 0.08), ("\u0120Yes", 0.02)), 0.92),
        (with_tokens("Yes", ("Yes", 0.6), ("Yes", 0.6), ("No", 0.4)), 0.6),
        (with_tokens("<think>Yes, a cup. But no cat.</think>No.", ("Yes", 0.9), ("No", 0.1)), 0),
        (completion("The photo has a cup on a saucer, and there is nothing else on the table to see. Answer: yes"), 1),
    ],
    ids=["chosen token left out", "chosen token listed", "first token is a thought", "verdict last"],
)
def test_the_score_is_that_of_the_verdict(chat, judge, reply, score):
    chat.replies = [reply]
    assert judge("?") == [pytest.approx(score)]


def test_a_reasoning_model_gets_room_once_it_is_cut_off(chat, judge):
    def answer(request):
        if "max_tokens" in request:
            return refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return completion("Yes") if request.get("max_completion_tokens", 0) > 8000 else CUT_OFF

    chat.answer = answer
    assert (judge("a", "b", "c"), len(chat.requests)) == ([1, 1, 1], 2 + 3)


def test_a_model_that_is_always_cut_off_is_soon_left_alone_and_says_no_to_nothing(chat, judge):
    chat.answer = lambda _: CUT_OFF
    assert set(judge(*map(str, range(120)))) == {None}
    assert len(chat.requests) < 20


def test_a_reply_without_a_verdict_is_no_no(chat, store):
    chat.replies = [completion("I'm sorry, but I can't help with that."), completion("A cup on a table.")]
    model = AskedModel(MODEL, "judge.model", store, bytes)
    [answer] = model.ask([Inquiry(prompt, is_yes_or_no=True) for prompt in "ab"], "Judging").values()
    assert ("sorry" in answer.refusal, "neither yes nor no" in model.problem) == (True, True)


def test_a_server_that_rejects_every_request_stops_the_build(chat, judge):
    chat.answer = lambda _: refusal("Invalid content type: image_url")
    with pytest.raises(InputError, match=r"(?s)Check judge\.model.*Invalid content type"):
        judge(*map(str, range(120)))
    assert len(chat.requests) < 12
