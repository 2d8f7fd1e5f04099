"""The replies are model-written."""

import pytest

from visual_explica.evaluation.reading import read_carefully, read_strictly
from visual_explica.recipes.registry import ALL_TASKS

OPTIONS = {
    "era": ("Qing", "Ming", "1930s"),
    "earlier": ("1", "2"),
    "event": tuple("1234"),
    "sort": ("2,4,1,3", "2,4,3,1"),
}
CASES = {
    ("direction", "left"): [
        "<think>Answer: right\nNo.</think>\nleft",
        "Answer: right? Hm.</think>Answer: left",
        "[THINK]right[/THINK]Left.",
        "__Answer:__ left",
        "Answer\uff1a\uff4c\uff45\uff46\uff54",
        r"Answer: \boxed{left}",
        r"So we get $\boxed{\text{left}}$.",
        "The right photo is wet.\nThe correct answer is **left**.",
        "Answer: <|begin_of_box|>left<|end_of_box|>",
        "<answer>\nleft\n</answer>",
        "Answer: left.<|im_end|>",
        "left</s>",
        "Answer: left (rain comes before a puddle)",
        '{"reason": "some say the answer is right", "answer": "left"}',
        '```json\n{\n"answer": "Left"\n}\n```',
        "Answer: The left one, because the right one is its result.",
        "Answer: left, not right",
        "### Final Answer\nleft",
        "Left: rain. Right: a puddle.\nThe left event happens earlier.",
        "Answer: right\nWait, no. It's left.",
        "Left. The rain comes first.",
        "**Left:**\nrain\n**Right:**\na puddle\n\nleft",
        "I'd go with left.",
        "Answer: left\nIf the answer is right, the puddle would come first.",
        "Answer: left\n\nExplanation of the answer: rain",
        'I must end with "Answer:" and a word.\nleft',
        "Answer: Event A",
        "Answer:\nRight photo: a puddle.\nLeft photo: rain.\nThe left event happens first.",
        "Answer: left: the rain comes first",
        "Left: rain.\nRight: a puddle.\n\nEarlier event: left",
        "**Conclusion:** Left \u2705",
        "Image 1 shows the earlier event.",
        "The event on the left happens first.",
    ],
    ("direction", None): [
        "<think>Answer: left\nBut then the",
        "Answer: left or right",
        "Answer: leftover",
        "Answer: Right now I cannot tell which came first.",
        "Answer: First, I need to look more closely.",
        "Answer: Left: a man cooks. Right: he eats.",
        "Answer: left/right",
        "The left photo shows rain, and the right one a puddle.",
        "Options:\n- left\n- right",
        "Answer: left, right",
        "Answer: left, but it could be right",
        "Answer: maybe left",
        "The answer is not left.",
        "Is the answer left?",
        "Answer: left\nOr maybe right.",
        r"\boxed{left} or \boxed{right}",
        "Answer: I cannot tell",
        "",
        "Left (rain), right (wet)",
        "First, I will describe the photos.",
        "Left - rain\nRight - a puddle",
        '{"answer": null}',
        "Answer: A man is running",
        "The left event does not happen first.",
        "Either the left or the right event happens earlier.",
        "a " * 50_000,
    ],
    ("relation", "causal"): [
        "The two events are causally related.",
        "Answer: causal relationship",
        "At first I thought the answer is temporal, but one brings the other about. It is causal.",
        "The relation is causal, not temporal.",
    ],
    ("relation", None): [
        "It could be causal or temporal.",
        "Not causal",
        "- causal: one brings it about\n- temporal: it follows",
    ],
    ("connective", "so"): [
        "Answer: so, because the rain wets the street",
        "Answer: A so B",
        '"So" fits best, since one causes the other.',
        'The best word is "so".',
        "Answer: so because A causes B",
    ],
    ("connective", "because"): ["Answer: So, the connective is because.", "So the answer is because."],
    ("connective", None): [
        "Answer: so, because, then, after",
        "So, the photos show rain.",
        "Answer: because the rain came first",
    ],
    ("acceptability", "8"): [
        "Answer: 8/10",
        "I would rate it 8 out of 10.",
        "Rating: 8",
        "Answer:\n1. The left photo shows rain.\n2. The right shows an umbrella.\nI rate it 8.",
        "Grammar: 9/10\nLogic: 3/10\nOverall: 8/10",
        '{"rating": 8}',
        "Answer: eight",
        "Answer: 8\nA perfect score is 10.",
    ],
    ("acceptability", None): [
        "Answer: 85",
        "Answer: 7-8",
        "Answer: 7 or 8",
        "Answer: 4/5",
        "From 1 to 10, it is hard to say.",
        "1. The left photo is wet",
    ],
    ("era", "Qing"): ["This vase dates from the Qing dynasty.", "Answer: Qing dynasty (1644-1912)"],
    ("era", None): ["It could be from the Qing or the Ming dynasty.", "Answer: Tang"],
    ("earlier", "2"): [
        "Picture 2 is the earlier.",
        "Answer: picture 2, since it has carts",
        "Answer: #2",
        "Answer: Picture 1: 1990s, Picture 2: 1950s. Picture 2 is earlier.",
        "The older one is picture 2.",
    ],
    ("event", None): ["Answer: 1, 2, 3, 4", "Picture 1 shows a ship. Picture 2 shows a car.", "Answer: 1 and 2"],
    ("sort", "2,4,1,3"): [
        '{"ans": [2, 4, 1, 3]}',
        "Answer: 2 \u2192 4 \u2192 1 \u2192 3 (oldest first)",
        "The order is 2, 4, 1, and 3.",
        "Answer:\n1. Picture 2\n2. Picture 4\n3. Picture 1\n4. Picture 3",
        "Answer: 2 (1920s), 4 (1950s), 1 (1980s), 3 (2010s)",
    ],
    ("sort", None): ["Answer: 2,4,1,3 or 2,4,3,1", "Answer: 2, 4, 1, 3, 5", "Answer: 2, 4, 1, 3 (newest to oldest)"],
    ("year", "1938"): [
        "Answer: circa 1938",
        "Answer: 12 April 1938",
        "Answer: April 12, 1938",
        "Answer: 1938-07-20",
        "It was taken around 1938.",
        "Answer: 1938 (\u00b15)",
        "Answer: c. 1938, based on the cars",
    ],
    ("year", None): [
        "Answer: 1930s",
        "Answer: between 1930 and 1940",
        "Answer: 1938 or 1939",
        "Cars like this appeared after 1938.",
    ],
}


@pytest.mark.parametrize(("task", "answer"), CASES)
def test_a_reply_is_read_as_a_careful_person_would(task, answer):
    read = {reply[:80]: ALL_TASKS[task].read(reply, OPTIONS.get(task, ())) for reply in CASES[task, answer]}
    assert {reply: found for reply, found in read.items() if found != answer} == {}


def test_the_strict_rule_wants_the_option_alone_and_reads_no_thought():
    vocabulary = ALL_TASKS["direction"].vocabulary(())
    replies = ["Answer: Left.", "The answer is left", "<think>Answer: right</think>left", "<think>Answer: left"]
    assert [read_strictly(vocabulary, each) for each in replies] == ["left", None, "left", None]


def test_a_reply_that_was_cut_off_counts_only_if_its_answer_was_finished():
    vocabulary = ALL_TASKS["acceptability"].vocabulary(())
    replies = ["Answer: 1", "Answer: 1. It makes no sense, since", "The options are\n7"]
    assert [read_carefully(vocabulary, each, is_cut_off=True) for each in replies] == [None, "1", None]
