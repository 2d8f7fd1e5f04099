import sys

import pytest
import spacy

from benchmarks.name_cases import named_cases
from benchmarks.names import score_explica, wrong_cases
from tests.support.commands import cli
from tests.support.pictures import write_csv
from visual_explica.core.errors import ServiceError
from visual_explica.recipes.explica.settings import TextConfig
from visual_explica.recipes.explica.text import spacy_pipelines
from visual_explica.recipes.explica.text.queries import is_sexual

MASKED = {
    "Jan van der Berg's dog barked.": "[PERSON]'s dog barked.",
    "Dr. Okafor called Jean-Luc.": "[PERSON] called [PERSON].",
    "Luca and Mara didn't cook.": "[PERSON] and [PERSON] didn't cook.",
    "Grandma flew to Paris in May.": "Grandma flew to Paris in May.",
    "Chinedu bought a Mercedes.": "[PERSON] bought a Mercedes.",
    "April forgot her keys.": "[PERSON] forgot her keys.",
    "April was thirsty.": "[PERSON] was thirsty.",
    "The shop opens in April.": "The shop opens in April.",
    "Nike sponsored Wei Zhang.": "Nike sponsored [PERSON].",
    "Her friend Maria sang.": "Her friend [PERSON] sang.",
    "Maria": "[PERSON]",
}


@pytest.fixture(scope="module")
def queries(tmp_path_factory):
    rows = [("sentence_a", "sentence_b", "connective"), *((sentence, "It rained.", "so") for sentence in MASKED)]
    lines = cli("queries", write_csv(tmp_path_factory.mktemp("queries") / "pairs.csv", rows)).lines
    assert len(lines) == len(MASKED) + 1
    return {line["sentence"]: line for line in lines}


@pytest.mark.slow
def test_names_are_masked_whole_and_nothing_else_is(queries):
    assert {sentence: queries[sentence]["masked"] for sentence in MASKED} == MASKED


def test_each_form_reads_as_it_should(queries):
    forms = queries["Luca and Mara didn't cook."]
    assert forms["lemmatized"] == "[PERSON] and [PERSON] do not cook."
    assert "two people didn't cook" in forms["query"].lower()
    assert forms["prompt"] == "A realistic color photograph, without any text, of this moment: Two people didn't cook."
    assert "her friend sang" in queries["Her friend Maria sang."]["query"].lower()
    assert "a person" in queries["Maria"]["query"].lower()


@pytest.mark.slow
def test_explicas_names_are_masked(data):
    found, total, others = score_explica(TextConfig())
    assert total == 775
    assert found >= 0.99 * total
    assert len(others) <= 3


@pytest.mark.slow
def test_names_from_many_languages_are_masked():
    cases = named_cases(seed=7)
    assert len(wrong_cases(cases, TextConfig())) <= 0.05 * len(cases)


def test_a_pipeline_loads_from_its_folder_or_one_above(tmp_path):
    spacy.blank("en").to_disk(tmp_path / "mine-1.0")
    assert spacy_pipelines.load_pipeline(str(tmp_path)).lang == "en"


@pytest.mark.slow
def test_without_conda_spacys_downloader_is_used_and_a_failure_leaves_nothing(tmp_path, monkeypatch):
    """The stand-in interpreter fails once, then installs a pipeline where it is told to."""
    spacy.blank("en").to_disk(tmp_path / "blank")
    script = tmp_path / "python"
    script.write_text(
        f'#!/bin/sh\necho "$@" > {tmp_path}/arguments\n'
        f"[ -e {tmp_path}/tried ] || {{ touch {tmp_path}/tried; echo No route >&2; exit 1; }}\n"
        f'mkdir -p "$7" && cp -r {tmp_path}/blank "$7"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("VISUAL_EXPLICA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(spacy_pipelines.shutil, "which", lambda _: None)
    monkeypatch.setattr(sys, "executable", str(script))
    with pytest.raises(ServiceError, match="No route"):
        spacy_pipelines.load_pipeline("en_core_web_lg")
    assert spacy_pipelines.load_pipeline("en_core_web_lg").lang == "en"
    assert (tmp_path / "arguments").read_text().startswith("-m spacy download en_core_web_lg")


def test_sexual_sentences_are_recognised_by_whole_words():
    assert all(
        map(
            is_sexual,
            ["They had sex.", "Tom slept with his secretary.", "He posed NAKED.", "She reached sexual maturity."],
        )
    )
    assert not any(
        map(is_sexual, ["We ate grapes in Essex.", "He slept with the light on.", "The therapist drew the drapes."])
    )
