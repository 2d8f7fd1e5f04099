"""Takes from a reply what is not part of its answer: thoughts, further turns of the chat, and markup."""

import re
import unicodedata

# The ways in which reasoning models mark their thoughts. A server may have stripped the special tokens of gpt-oss,
# which leaves "analysis" and "assistantfinal".
_THOUGHT = r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|analysis|scratchpad|inner_monologue)"
_THOUGHT_OPENS = re.compile(
    rf"<\|?(?:\w{{1,20}}:)?{_THOUGHT}\|?>|\[{_THOUGHT}\]|\u25c1think\u25b7|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|?>(?:analysis|thought)|<unused94>|\A\s{0,9}(?-i:analysis(?=[A-Z]))",
    re.IGNORECASE,
)
_THOUGHT_CLOSES = re.compile(
    rf"<\|?/(?:\w{{1,20}}:)?{_THOUGHT}\|?>|\[/{_THOUGHT}\]|\u25c1/think\u25b7|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<\|channel\|>final<\|message\|>|<channel\|>|<unused95>|assistantfinal|\[begin final response\]",
    re.IGNORECASE,
)
# A reply may repeat the chat up to its own turn: "USER: Which is earlier? ASSISTANT: 2".
_REPEATED_CHAT = re.compile(r"\W{0,9}(?:user|human|system) ?:.*?\b(?:assistant|ai|model) ?:", re.DOTALL | re.IGNORECASE)
# A model that has answered may go on to invent the next question or turn. The last choice is our own instruction.
_NEXT_TURN = re.compile(
    r"^[ *#>]{0,9}(?:(?:next |new )?(?:question|q|event|user|human|prompt|task|instruction)(?: \d+)?\**:"
    r"|(?:user|human) *$)|\b(?-i:USER|Human):|<\|(?:im_start|start_header_id|user)\|>|<start_of_turn>|\[inst\]"
    r"|with a line that has",
    re.MULTILINE | re.IGNORECASE,
)
# Where a reply has given an answer: after a mark of one, or after a first line that is short enough to be one.
_ANSWERED = re.compile(
    r"""(?:\banswer(?:[*"']{0,2}:| is\b|>)|\\boxed\{|<\|begin_of_box\|>|\[\[)[\s*"'\[$\\]{0,9}\w"""
    r"|\A\s{0,9}[^\n]{0,24}[^\s:]\n",
    re.IGNORECASE,
)

# Nouns for what the tasks ask for.
ASKED = "relation(?:ship)?|word|rating|score|plausibility|order|era|dynasty|year|choice|option|guess|estimate|verdict"
# Words that suppose or deny what comes after them.
DOUBT = re.compile(
    r"\b(?:if|whether|unless|suppose|not|might|could|may|maybe|perhaps|possibly|either|initial\w*|tempt\w*)\b|n't\b"
    r"|\b(?:i thought|at first)\b"
)
# What follows a key in JSON: its closing quote, a colon and the value.
_JSON_VALUE = r"""["']\s?:\s{0,2}("(?:[^"\\]|\\.){0,300}"|'[^']{0,300}'|\[[^\]]{0,300}\]|[^,}\s]+)"""
# The keys that may hold the answer, in order of preference.
_JSON_KEYS = (r"(?:final[_ ]?)?ans(?:wer)?", f"{ASKED}|result|label|prediction")
# \boxed{left}, <|begin_of_box|>left<|end_of_box|> or [[left]].
_BOX = re.compile(
    r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{[^{}]*\})*)\}|<\|begin_of_box\|>(.*?)<\|end_of_box\|>|\[\[([^\[\]]*)\]\]"
)
_ANSWER_TAG = re.compile(r"<(/?)(?:final_?)?(?:answer|solution|result|output)>")
# Struck-out text, special tokens, tags, LaTeX, margins of error, Markdown and quotation marks.
_DECORATION = re.compile(
    r"~~.*?~~|<\|[^<>]*\|>|</?[a-z_]+ ?/?>|\[/?inst\]|\\(?:text|math)[a-z]*|\\[()\[\] ]"
    r"|(?:\u00b1|\+/-|\\pm) ?\d+(?: ?(?:years?|yrs?)\b)?"
    r"""|[*_`"$#{}^\u201c\u201d\u00ab\u00bb\u300c\u300d\u3010\u3011]|(?<!\w)'|'(?!\w)"""
)
# "No. 3" and the like.
_NUMBER_SIGN = re.compile(r"\b(?:no\. ?|no(?=\d)|nr\.? ?|num\.? ?|n\u00b0 ?)(?=\d)")
# An answer stands near a reply's start or its end. Reading only those bounds the work on a model that loops.
_START_CHARACTERS = 3000
_END_CHARACTERS = 6000


def final_text(reply: str) -> str:
    """Returns the part of a reply that can hold its answer."""
    repeated = _REPEATED_CHAT.match(reply)
    if repeated:
        reply = reply[repeated.end() :]
    return _shortened(_before_next_turn(_without_thoughts(reply)))


def lines_of(text: str) -> list[str]:
    """Returns the lines that have a letter or a digit, stripped."""
    return [line.strip() for line in text.splitlines() if re.search(r"[^\W_]", line)]


def normalize(reply: str) -> str:
    """Returns the reply in lower case and without markup. Whatever a format marks as the answer follows "answer:"."""
    reply = reply.replace("\N{NUMERO SIGN}", "No.")
    text = _shortened(unicodedata.normalize("NFKC", reply).casefold()).replace("\u2019", "'")
    text = text.replace("\boxed", r"\boxed")  # Its "\b" may have been taken for an escaped backspace.
    text = re.sub(r"""["\u201c'`]answer:["\u201d'`]""", "", text)  # In quotes, it only repeats the question.
    text = _NUMBER_SIGN.sub("number ", text)
    text = _mark_json_answer(text)
    text = _ANSWER_TAG.sub(lambda tag: "\n" if tag[1] else "\nanswer: ", text)
    text = "\n".join(_mark_boxed_answer(line) for line in text.splitlines())
    text = _DECORATION.sub("", text.replace("final_answer", "answer"))
    return _collapsed(text)


def _without_thoughts(reply: str) -> str:
    """Returns what follows the reply's last thought, or what precedes its first if nothing follows.

    A thought may lack its opening tag, which the chat template wrote. One that is never closed leaves no answer.
    """
    *closed_parts, after_thoughts = _THOUGHT_CLOSES.split(reply)
    if _THOUGHT_OPENS.search(after_thoughts):
        return ""
    if closed_parts and not re.search(r"[^\W_]", after_thoughts):
        opening = _THOUGHT_OPENS.search(closed_parts[0])
        if opening:
            return closed_parts[0][: opening.start()]
    return after_thoughts


def _before_next_turn(reply: str) -> str:
    """Cuts off a question or a turn that the model has invented after its answer.

    Before any answer, such a line only repeats the question, and stays.
    """
    answered = _ANSWERED.search(reply)
    next_turn = _NEXT_TURN.search(reply, answered.end()) if answered else None
    return reply[: next_turn.start()] if next_turn else reply


def _shortened(text: str) -> str:
    """Leaves out the middle of a very long text. If the middle may revise the answer, the start is left out too."""
    text = _collapsed(text)
    if len(text) <= _START_CHARACTERS + _END_CHARACTERS:
        return text
    # Only whole lines or sentences are kept, since a part of one could say something else.
    end = re.split(r"\n|(?<=\w[.!?] )", text[-_END_CHARACTERS:], maxsplit=1)[1:]
    start = text[:_START_CHARACTERS].rpartition("\n")[0]
    middle = text[len(start) : len(text) - len("".join(end))]
    if re.search("answer|boxed|wait|actually", middle, re.IGNORECASE):
        start = ""
    return "\n".join([start, *end])


def _collapsed(text: str) -> str:
    """Returns the text with single spaces, without empty lines, and without long rules such as "----------"."""
    text = re.sub(r"[^\S\n]+", " ", text)
    text = re.sub(r"\n\s+", "\n", text)
    return re.sub(r"[^\w\n]{41,}", lambda run: run[0][:20] + run[0][-20:], text)


def _mark_json_answer(text: str) -> str:
    """If JSON holds the answer, returns "answer:" with the last such value, and then what follows the JSON."""
    for keys in _JSON_KEYS:
        fields = list(re.finditer(rf"""[{{,]\s{{0,2}}["'](?:{keys}){_JSON_VALUE}""", text))
        if fields:
            last = fields[-1]
            value = " ".join(last[1].split())
            rest = text[last.end() :]
            after_json = rest.rpartition("}")[2] if "}" in rest else ""
            return f"answer: {value}\n{after_json}"
    return text


def _mark_boxed_answer(line: str) -> str:
    """Unwraps the line's boxes, and puts "answer:" before the first unless its sentence is in doubt."""
    first_box = _BOX.search(line)
    if not first_box:
        return line
    before = line[: first_box.start()]
    sentence_so_far = re.split(r"[.!?] ", before)[-1]
    if not DOUBT.search(sentence_so_far):
        line = f"{before}\nanswer: {line[first_box.start() :]}"
    return _BOX.sub(lambda box: box[box.lastindex or 0], line)
