"""How many names are masked, and how many other words."""

import re
from pathlib import Path

from benchmarks.name_cases import NAMELESS, named_cases
from benchmarks.shared import DATA, figure
from visual_explica.recipes.explica.pair_table import read_pairs
from visual_explica.recipes.explica.settings import TextConfig
from visual_explica.recipes.explica.text.forms import PERSON, write_forms


def masked_words(sentence: str, masked: str) -> list[str]:
    pattern = "(.+?)".join(re.escape(part) for part in masked.split(PERSON))
    return re.findall(r"\w+", " ".join(re.fullmatch(pattern, sentence).groups()))


def score_explica(config: TextConfig) -> tuple[int, int, list[str]]:
    """Name tokens masked, name tokens in all, and the other words masked."""
    names = set((DATA / "explica/first_names.txt").read_text().split())
    sentences = sorted({s for pair in read_pairs(DATA / "explica/explica.csv").pairs for s in pair.sentences})
    masked = [word for query in write_forms(sentences, config) for word in masked_words(query.sentence, query.masked)]
    total = sum(word in names for sentence in sentences for word in re.findall(r"\w+", sentence))
    return sum(word in names for word in masked), total, [word for word in masked if word not in names]


def wrong_cases(cases: list[tuple[str, str]], config: TextConfig) -> list[str]:
    queries = write_forms([sentence for sentence, _ in cases], config)
    return [f"{q.sentence} -> {q.masked}" for q, (_, right) in zip(queries, cases, strict=True) if q.masked != right]


def _held_out() -> None:
    """Model-written once the rules were done, with the names in brackets. No rule may be changed to suit them."""
    lines = Path(__file__).with_name("held_out_names.txt").read_text(encoding="utf-8").splitlines()
    for label, is_named in (("with names, masked exactly", True), ("without, untouched", False)):
        chosen = [line for line in lines if ("[" in line) == is_named]
        cases = [(re.sub(r"[][]", "", line), re.sub(r"\[.+?]", PERSON, line)) for line in chosen]
        wrong = wrong_cases(cases, TextConfig())
        figure(f"Held-out sentences {label}", f"{len(cases) - len(wrong)}/{len(cases)}", *wrong)


def main() -> None:
    _held_out()
    for label, config in (("default", TextConfig()), ("spaCy alone", TextConfig(name_model=""))):
        found, total, others = score_explica(config)
        figure(f"ExpliCa names masked, {label}", f"{found}/{total} ({found / total:.1%})", f"other words: {others}")
    seeds = range(100, 105)  # The rules were written against other seeds.
    cases = [named_cases(seed) for seed in seeds]
    wrong = [case for each in cases for case in wrong_cases(each, TextConfig())]
    total = sum(map(len, cases))
    figure("Sentences with names from many languages, masked exactly", f"{total - len(wrong)}/{total}", *wrong)
    wrong = wrong_cases([(sentence, sentence) for sentence in NAMELESS], TextConfig())
    figure(
        "Sentences with places, months and brands, untouched", f"{len(NAMELESS) - len(wrong)}/{len(NAMELESS)}", *wrong
    )
