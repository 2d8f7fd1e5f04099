"""The replies are model-written."""

import unicodedata
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visual_explica.evaluation.reading.rules import read_carefully, read_strictly
from visual_explica.recipes.registry import ALL_TASKS

OPTIONS = {
    "era": ("Qing", "Ming", "1930s", "18th century"),
    "earlier": ("1", "2"),
    "event": tuple("1234"),
    "sort": tuple(",".join(order) for order in permutations("1234")),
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
    ("connective", "because"): [
        "Answer: So, the connective is because.",
        "So the answer is because.",
        "Answer: because\nYes, I'd say so.",
    ],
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
    ("event", None): [
        "Answer: 1, 2, 3, 4",
        "Picture 1 shows a ship. Picture 2 shows a car.",
        "Answer: 1 and 2",
        "Picture 2 is older.",
        "1) a ship 2) a car 3) a horse",
        "Answer: 2\nWhich picture shows a dog?\nAnswer: 4",
        "<|channel>thought\nAnswer: 4\nBut the",
        "analysisThe answer is 3. But",
    ],
    ("sort", "2,4,1,3"): [
        '{"ans": [2, 4, 1, 3]}',
        "Answer: 3, 1, 4, 2 (newest to oldest)",
        "From newest to oldest: 3, 1, 4, 2",
        "Answer (latest first): 3, 1, 4, 2",
        "Answer: 3 (newest), 1, 4, 2 (oldest)",
        "Answer: 2 (oldest), 4, 1, 3 (newest)",
        "Newest to oldest:\n3\n1\n4\n2",
        "From newest to oldest they are 3, 1, 4, 2.\nAnswer: 2, 4, 1, 3",
        "Answer:\n2\n4\n1\n3",
        "- Picture 2 (c. 1900)\n- Picture 4\n- Picture 1\n- Picture 3",
        "Answer: second, fourth, first, third",
        "Answer: 2 \u2192 4 \u2192 1 \u2192 3 (oldest first)",
        "The order is 2, 4, 1, and 3.",
        "Answer:\n1. Picture 2\n2. Picture 4\n3. Picture 1\n4. Picture 3",
        "Answer: 2 (1920s), 4 (1950s), 1 (1980s), 3 (2010s)",
    ],
    ("sort", None): [
        "Answer: 2,4,1,3 or 2,4,3,1",
        "Answer: 2, 4, 1, 3, 5",
        "Sorry, I can't sort these. They are numbered:\n1, 2, 3, 4",
        "1. Picture 1 (a car)\n2. Picture 2 (a ship)\n3. Picture 3 (a horse)\n4. Picture 4 (a tram)",
        "Answer:\n2\n4\n1",
    ],
    ("era", "18th century"): ["Answer: the eighteenth century", "Answer: early 18th century", "$18^{th}$ century"],
    ("event", "2"): [
        "Answer: 2\n\nQ: And which shows a dog?\nAnswer: 4",
        "Answer: 2<|im_end|>\n<|im_start|>user\nAgain?<|im_end|>\n<|im_start|>assistant\nAnswer: 1",
        "2\nHuman: Are you sure?\nAssistant: Answer: 3",
        "Event: a war ends\nThe cars in the second fit.\nAnswer: 2",
        "<|channel>thought\nAnswer: 4\nOr not.<channel|>2",
        "<|START_THINKING|>Answer: 1<|END_THINKING|>2",
        "analysisPerhaps the answer is 3. No.assistantfinal2",
        "User: Which is it? Reply with its number.\nAssistant: 2",
        "Answer: not 1 but 2",
        "Answer: 2nd",
        "2) the trams",
        "2.0",
    ],
    ("earlier", "1"): ["The second photo looks more recent than the first.", "Picture 2 is newer than picture 1."],
    ("earlier", None): ["Picture 2 is not later than picture 1.", "Picture 2 is later than I expected."],
    ("year", "-450"): ["Answer: BCE 450", "Answer: 450 B.C."],
    ("year", "1938"): [
        "Answer: circa 1938",
        "The tram dates from 1921, so I estimate 1938.",
        "1938\n\nThe bridge behind was made in 1911.",
        "I cannot tell the exact year. The photo was probably taken in 1938.",
        "Answer: 1938 \u00b1 10 years",
        "Answer: 1938 +/- 3",
        "Answer: 1938\u5e74",
        "Answer: 12 April 1938",
        "Answer: April 12, 1938",
        "Answer: 1938-07-20",
        "It was taken around 1938.",
        "Answer: 1938 (\u00b15)",
        "Answer: c. 1938, based on the cars",
    ],
    ("year", None): [
        "Answer: 1930s",
        "The tram was made in 1921.",
        "I am unable to determine that. My knowledge dates from 2024.",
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


seeded = settings(derandomize=True, deadline=None, database=None, max_examples=400)
ODD_ERAS = ("Iron_Age", "Iron Age II", "E\u0301poque moderne", "Ming or Qing", "Not dated", "B+", "B-", "*", "The 1%")


@seeded
@given(st.lists(st.text(min_size=1).filter(str.strip) | st.sampled_from(ODD_ERAS), min_size=2, max_size=5, unique=True))
def test_any_option_given_exactly_reads_as_itself(options):
    options = list({unicodedata.normalize("NFC", option).strip(): option.strip() for option in options}.values())
    vocabulary = ALL_TASKS["era"].vocabulary(options)
    for option in options:
        for reply in (option, f"Answer: {option}", unicodedata.normalize("NFD", f"Answer: {option}\n")):
            assert read_carefully(vocabulary, reply) == read_strictly(vocabulary, reply) == option


MARKED = ["Answer: {}", "**Answer:** {}", "Final answer: **{}**.", '{{"answer": "{}"}}', "<answer>{}</answer>", "{}"]
MARKED += ["The answer is {}.", "\\boxed{{{}}}", "Answer:\n{}"]
BEFORE = [
    "",
    "<think>Answer: {}</think>\n",
    "<|channel>thought\nAnswer: {}<channel|>",
    "analysisI say {}.assistantfinal",
]
BEFORE += ["USER: Is it {}? ASSISTANT: ", "The light is soft.\n\n"]
AFTER = ["", "\n", "<|im_end|>", "\n\nThe shadows gave it away.", "\n\nQuestion: And this?\nAnswer: {}"]
OPTION_SETS = [
    ("era", ("Iron_Age", "E\u0301poque moderne", "19th century", "Qing", "Ming or Qing")),
    ("event", tuple("1234")),
    ("sort", OPTIONS["sort"]),
    ("year", ("1935", "-300", "875")),
    ("direction", ("left", "right")),
    ("relation", ("causal", "temporal")),
    ("connective", ("so", "because", "then", "after")),
    ("acceptability", tuple(map(str, range(1, 11)))),
]


@seeded
@given(
    st.sampled_from(OPTION_SETS), st.sampled_from(BEFORE), st.sampled_from(MARKED), st.sampled_from(AFTER), st.data()
)
def test_a_right_answer_stays_right_under_any_wrapping(task_and_options, before, marked, after, data):
    task, options = task_and_options
    right, wrong = data.draw(st.permutations(options))[:2]
    if marked == "{}" and before.startswith("The light"):
        after = ""  # An unmarked word in the middle of prose is no answer.
    reply = before.format(wrong) + marked.format(right) + after.format(wrong)
    assert ALL_TASKS[task].read(reply, options) == right


@pytest.mark.parametrize(
    ("loop", "answer"), [("Answer: left\n", "left"), ("\n", None), ("left, or ", None), ("{", None)]
)
def test_a_reply_that_loops_for_a_megabyte_is_read(loop, answer):
    assert ALL_TASKS["direction"].read(loop * (10**6 // len(loop)), ()) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Left. Wait, actually, on reflection it's the right.", "right"),
        ("Left. No, make that the other one.", None),
        ("The man left his keys on the table, and nothing here tells me which came first.", None),
    ],
)
def test_a_change_of_mind_or_an_everyday_word_never_gives_the_wrong_side(reply, answer):
    assert ALL_TASKS["direction"].read(reply, ()) == answer
