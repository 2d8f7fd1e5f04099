"""The rules of review, with no server and no pictures."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.workspaces import answer
from visual_explica.core.errors import InputError
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.findings import ModelPick
from visual_explica.recipes.explica.pairs import Connective, Item, Pair
from visual_explica.recipes.explica.picking.automatic import lowest_score, pick_by_score
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling, Supply
from visual_explica.recipes.explica.picking.draft import picks_after
from visual_explica.recipes.explica.picking.history import read_histories
from visual_explica.recipes.explica.picking.plan import Ask, Excluded, Find, NeedsLead, Settled
from visual_explica.recipes.explica.picking.rounds import plan_rounds
from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.recipes.explica.settings import ExplicaConfig


class Copies(dict):
    """A primed id is a near duplicate of the plain one."""

    def __missing__(self, image_id):
        return image_id.rstrip("'")


class Review:
    """Pairs of one-letter sentences. A search offers the first three photos not avoided."""

    def __init__(self, log, pairs=("AB",), sensitive=False, sexual=(), generation=True, **options):
        self.log, self.sexual = log, sexual
        self.pairs = [Pair(each, (Item(*each, Connective.SO),), sensitive) for each in pairs]
        self.config = ExplicaConfig.model_validate({"review": options, "generation": {"enabled": generation}})
        self.photos = ["p", "p'", *"qrstuvwxyz"]

    def bare_plan(self):
        histories = read_histories(self.log, self.config.review.annotators)
        banned = frozenset(self.log.banned())
        return plan_rounds(
            self.pairs,
            histories,
            self.config,
            sexual=self.sexual,
            unusable=banned,
            copies=Copies(),
            reworded={},
            reported=frozenset(self.log.reports()),
        )

    def plan(self):
        plan = self.bare_plan()
        for source in Supply:
            for sentence, find in plan.to_find(source).items():
                pool = self.photos if source is Supply.SEARCH else [f"{sentence}{n}" for n in range(3)]
                found = [Candidate(each) for each in pool if each not in find.avoid][: 3 - len(find.offer.carried)]
                plan = plan.updated({sentence: find.found(tuple(found))})
        return plan

    def step(self, sentence="A"):
        return self.plan().steps[sentence]

    def vote(self, *choices, sentence="A", **fields):
        offer = self.step(sentence).offer
        self.log.append(answer(offer, choice, f"annotator {n}", **fields) for n, choice in enumerate(choices))
        return self.step(sentence)

    def rule(self, kind, sentence="A", image_id=None):
        last = read_histories(self.log, 1)[sentence].last_round
        self.log.append([Ruling(kind=kind, sentence=sentence, round=last, image_id=image_id, at=datetime.now(UTC))])
        return self.step()


@pytest.fixture
def log(tmp_path):
    return PickLog(tmp_path / "decisions.jsonl")


def test_none_fits_leads_to_a_typed_search_then_generation_then_exclusion(log):
    review = Review(log)
    searched = review.vote("none", better_query="ducks").offer
    assert (searched.round, searched.searched, searched.offered) == (2, "ducks", ("r", "s", "t"))
    assert review.vote("none").offer.source is Supply.GENERATED
    assert review.vote("none") == Excluded(Exclusion.NONE_FITS)
    assert review.plan().to_ask() == {}  # Nobody's time goes into the partner.
    assert review.rule("reopen").offer.round == 4
    assert review.vote(0).image_id == "p"


def test_a_search_typed_beside_a_pick_is_run_and_the_pick_is_offered_again(log):
    review = Review(log)
    offer = review.vote(2, better_query="ducks").offer
    assert (offer.searches, offer.offered) == (("ducks",), ("q", "r", "s"))
    assert review.vote(0, better_query="ducks").offer.offered == ("q", "t", "u")
    assert review.vote(0) == Settled("q", "human", ("annotator 0",))


@pytest.mark.parametrize(
    ("votes", "searches", "offered"),
    [
        ([(2, None), ("none", "ducks")], ("ducks",), ("q", "r", "s")),
        ([("none", "ducks"), ("none", "geese")], ("ducks", "geese"), ("r", "s", "t")),
        ([("skip", "swans"), ("none", None), ("none", None)], ("swans",), ("r", "s", "t")),
    ],
)
def test_every_annotators_search_is_run(log, votes, searches, offered):
    review = Review(log, annotators=2)
    offer = review.step().offer
    log.append(answer(offer, choice, f"annotator {n}", better_query=typed) for n, (choice, typed) in enumerate(votes))
    assert (review.step().offer.searches, review.step().offer.offered) == (searches, offered)


def test_a_search_that_arrives_after_its_round_has_moved_on_gets_the_next_one(log):
    review = Review(log, annotators=3)
    first = review.step().offer
    review.vote("none", "none", better_query="ducks")
    review.vote("none", "none")
    log.append([answer(first, "none", "the third", better_query="geese")])
    assert review.step().offer.searches == ("geese",)


def test_decisions_follow_a_sentence_through_rewordings_and_back(log):
    Review(log).vote(2)

    def reword(old, new):
        log.append([Ruling(kind="reword", sentence=new, was=old, round=1, at=datetime.now(UTC))])
        return Review(log, [f"{new}B"]).step(new)

    assert reword("A", "X") == reword("X", "Y") == reword("Y", "A") == Settled("q", "human", ("annotator 0",))
    assert Review(log, ["XB"]).step("X").offer.round == 3


def test_an_exclusion_for_disabled_generation_is_undone_by_enabling_it(log):
    assert Review(log, generation=False).vote("none") == Excluded(Exclusion.GENERATION_DISABLED)
    assert Review(log).step().offer.source is Supply.GENERATED


def test_a_sensitive_sentence_waits_for_approval_and_a_sexual_one_is_never_generated(log):
    review = Review(log, sensitive=True)
    assert review.vote("none") == NeedsLead(Referral.NEEDS_APPROVAL)
    assert review.rule("approve").offer.source is Supply.GENERATED
    assert Review(log, sexual={"A"}).step() == Excluded(Exclusion.SEXUAL_CONTENT)


@pytest.mark.parametrize(
    ("annotators", "votes", "outcome"),
    [(3, [2, "none", 2], "q"), (3, [2, 2], "q"), (2, [2, 2], "q"), (2, [2], "waits"), (3, [0, 2], "waits"),
     (3, ["none", 0, "none"], "generated"), (2, [0, "none"], "tie"), (3, [0, 1, 2], "tie"), (1, [0, 2], "tie")],
)  # fmt: skip
def test_a_majority_decides(log, annotators, votes, outcome):
    match Review(log, annotators=annotators).vote(*votes):
        case Settled(image_id):
            found = image_id
        case Ask(offer):
            found = "waits" if offer.round == 1 else "tie" if offer.tie_break else offer.source
        case other:
            found = other
    assert found == outcome


def test_one_annotator_answering_twice_is_one_vote_and_lowering_the_count_frees_the_round(log):
    review = Review(log, annotators=2)
    review.vote(0)
    assert isinstance(review.vote(2), Ask)
    assert Review(log).step().image_id == "q"


def test_a_tied_tie_break_goes_to_the_lead_who_settles_it(log):
    review = Review(log, annotators=2)
    assert review.vote(0, 2).offer.offered == ("p", "q")
    assert review.vote(0, 1) == NeedsLead(Referral.TIE)
    assert review.rule("settle", image_id="q") == Settled("q", "human", ("lead",))


def test_rounds_are_bounded(log):
    review = Review(log, max_rounds=2)
    review.vote("none", better_query="ducks")
    assert review.vote("none", better_query="geese") == NeedsLead(Referral.ROUND_LIMIT)


def test_when_every_generated_picture_is_screened_out_the_lead_decides(log):
    Review(log).vote("none")
    assert Review(log).bare_plan().steps["A"].found(()) == NeedsLead(Referral.GENERATED_ALL_REJECTED)


@pytest.mark.parametrize(("sentence", "reuse", "returns"), [("B", True, True), ("C", True, False), ("C", False, True)])
def test_the_later_pick_of_a_near_duplicate_returns(log, sentence, reuse, returns):
    review = Review(log, ["AB", "CD"], reuse_pictures=reuse)
    review.vote(0)
    assert isinstance(review.vote(1, sentence=sentence), Ask if returns else Settled)
    assert review.step().image_id == "p"


def test_reopening_sets_aside_an_answer_that_was_given_before_and_pulled_after(log):
    review = Review(log)
    unpulled = answer(review.step().offer, 0)
    review.rule("reopen")
    log.append([unpulled])
    assert review.step().offer.round == 2


def test_a_picture_that_its_holder_has_left_goes_to_the_next_claim(log):
    review = Review(log)
    first, second = (review.step(sentence).offer for sentence in "AB")
    log.append([answer(first, 0), answer(second, 0), answer(first, 2, round=2)])
    assert (review.step("A").image_id, review.step("B").image_id) == ("q", "p")


def test_a_ban_returns_the_sentence_that_held_the_picture(log):
    review = Review(log)
    review.vote(2)
    step = review.rule("ban", None, "q")
    assert "no longer be used" in step.note
    assert "q" not in step.offer.offered


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    annotators=st.integers(1, 3), reuse=st.booleans(), sensitive=st.booleans(), rng=st.randoms(use_true_random=False)
)
def test_any_answers_come_to_an_end_and_the_counts_add_up(tmp_path_factory, annotators, reuse, sensitive, rng):
    log = PickLog(tmp_path_factory.mktemp("log") / "decisions.jsonl")
    review = Review(log, ["AB", "BC", "DE"], sensitive, annotators=annotators, reuse_pictures=reuse)
    limits = review.config.review
    for _ in range(5 * limits.max_rounds * limits.max_skips + 1):
        if not (asks := review.plan().to_ask()):
            break
        offer = rng.choice(list(asks.values())).offer
        choices = ["none", "skip", "empty", *range(len(offer.offered))]
        query = rng.choice([None, "ducks"])
        log.append(answer(offer, rng.choice(choices), f"annotator {n}", better_query=query) for n in range(annotators))
    plan = review.plan()
    assert all(isinstance(step, NeedsLead) for step in plan.open_steps.values())
    for pair in review.pairs:
        steps = [plan.steps[sentence] for sentence in pair.sentences]
        if plan.outcome(pair) is None:
            assert len({Copies()[step.image_id] for step in steps}) == 2
        else:
            assert any(
                isinstance(step, NeedsLead if plan.outcome(pair) is Exclusion.PENDING else Excluded) for step in steps
            )
    pictures = [Copies()[step.image_id] for step in plan.settled().values()]
    assert reuse or len(set(pictures)) == len(pictures)


def picked_automatically(review, scores, reuse=False, kept=()):
    plan = review.bare_plan()
    for sentence, step in plan.open_steps.items():
        assert isinstance(step, Find)
        found = (Candidate(*each) for each in scores[sentence].items() if each[0] not in step.avoid)
        plan = plan.updated({sentence: step.found(tuple(found))})
    plan = pick_by_score(plan, Copies(), reuse=reuse, kept=kept)
    ready = {sentence for pair in plan.pairs if plan.outcome(pair) is None for sentence in pair.sentences}
    return {sentence: plan.steps[sentence].image_id for sentence in ready}


def test_automatic_review_gives_up_a_best_hit_to_complete_a_pair(log):
    review = Review(log, mode="auto", generation=False)
    assert picked_automatically(review, {"A": {"p": 0.3, "q": 0.1}, "B": {"p'": 0.2}}) == {"A": "q", "B": "p'"}


def test_automatic_review_spends_no_picture_on_a_pair_that_cannot_be_completed(log):
    review = Review(log, ["AB", "CD"], mode="auto", generation=False)
    scores = {"A": {"p": 0.9}, "B": {"p": 0.9}, "C": {"p": 0.1}, "D": {"q": 0.1}}
    assert picked_automatically(review, scores) == {"C": "p", "D": "q"}


def test_automatic_review_shares_a_picture_between_pairs_only_if_allowed(log):
    review = Review(log, ["AB", "CD"], mode="auto", generation=False)
    scores = {"A": {"p": 0.2}, "B": {"q": 0.2}, "C": {"p": 0.1}, "D": {"r": 0.1}}
    assert picked_automatically(review, scores) == {"A": "p", "B": "q"}
    assert len(picked_automatically(review, scores, reuse=True)) == 4


def test_automatic_review_keeps_peoples_picks_and_leaves_sensitive_pairs_to_them(log):
    Review(log).vote(0)
    assert picked_automatically(Review(log, mode="auto"), {"B": {"p'": 0.9, "q": 0.1}}) == {"A": "p", "B": "q"}
    sensitive = Review(log, mode="auto", sensitive=True)
    assert sensitive.plan().outcome(sensitive.pairs[0]) is Exclusion.SENSITIVE
    Review(log).vote(1, sentence="B")
    Review(log).vote(2, sentence="B")
    assert sensitive.plan().outcome(sensitive.pairs[0]) is None


def test_an_uncalibrated_encoder_asks_for_a_threshold():
    paper = {"backend": "open_clip", "model": "ViT-B-32-quickgelu", "pretrained": "openai"}
    assert lowest_score(ExplicaConfig(encoder=paper, review={"mode": "auto"})) == 0.285
    with pytest.raises(InputError, match=r"review\.threshold"):
        lowest_score(ExplicaConfig(encoder=paper | {"pretrained": "laion400m_e32"}, review={"mode": "auto"}))


def test_a_cut_off_last_line_is_set_aside_and_a_damaged_earlier_one_is_named(log, tmp_path):
    path = tmp_path / "decisions.jsonl"
    Review(log).vote(0, "skip")
    path.write_bytes(path.read_bytes()[:-20])
    assert Review(PickLog(path)).rule("approve").image_id == "p"
    assert [each.kind for each in PickLog(path).decisions] == ["pick", "approve"]
    assert b'"skip"' in next(tmp_path.glob("cut-off-*")).read_bytes()
    path.write_bytes(b"{\n" + path.read_bytes())
    with pytest.raises(InputError, match="line 1 is not a decision"):
        PickLog(path)


def test_a_search_that_found_nothing_does_not_stand_in_for_a_tie_break(log):
    review = Review(log, annotators=2)
    review.photos = list("pqr")
    assert review.vote("none", "none", better_query="ducks").offer.source is Supply.GENERATED
    assert review.vote(0, 1).offer.tie_break


def test_a_sentence_that_is_back_keeps_its_reason_while_it_waits(log):
    review = Review(log, annotators=2)
    note = review.vote("none", "none", better_query="ducks").note
    assert review.vote("skip").note == review.vote(0).note == note != ""


def test_a_reported_picture_is_withheld_until_the_lead_rules_and_an_edit_changes_nothing(log):
    review = Review(log)
    review.vote(2)
    log.append([report := answer(review.step("B").offer, 0, reported=("q", "r"))])
    log.append([report.model_copy(update={"reported": ()})])
    assert review.step() == NeedsLead(Referral.REPORTED)
    assert review.rule("allow", None, "q").image_id == "q"
    log.append([report.model_copy(update={"at": datetime.now(UTC)})])
    assert list(log.reports()) == ["r"]
    review.photos = list("rs")
    assert review.rule("reopen").offer.offered == ("s",)


def test_a_record_that_another_process_has_added_is_kept(log, tmp_path):
    Review(PickLog(tmp_path / "decisions.jsonl")).rule("approve")
    assert log.size == 0
    Review(log).vote(0)
    assert [each.kind for each in PickLog(tmp_path / "decisions.jsonl").decisions] == ["approve", "pick"]


def test_the_leads_changes_to_a_draft_leave_its_other_pairs_alone(log):
    review = Review(log, ["AB", "CD"], mode="auto", generation=False)
    scores = {"A": {"p": 0.9, "q": 0.2, "r": 0.1}, "C": {"p": 0.8, "q": 0.7, "s": 0.1}}
    scores |= {"B": {"t": 0.1}, "D": {"u": 0.1}}
    before = picked_automatically(review, scores)
    assert before == {"A": "p", "B": "t", "C": "q", "D": "u"}
    log.append([Ruling(kind="reopen", sentence="A", replaced="p", at=datetime.now(UTC))])
    scores["A"]["q"] = 0.9
    assert picked_automatically(review, scores, kept=[ModelPick(*pick) for pick in before.items()]) == before | {
        "A": "r"
    }
    assert picked_automatically(review, scores) == before | {"A": "q", "C": "s"}


def test_a_freed_photo_does_not_oust_a_generated_picture_and_is_not_held_for_its_last_sentence(log):
    def drafted(kept):
        plan = Review(log, ["AB", "CD"], mode="auto").bare_plan()
        photos = {"A": {"a": 0.1}, "B": {"z": 0.9}, "C": {"z": 0.1}, "D": {"d": 0.1}}
        for source in Supply:
            for sentence, find in plan.to_find(source).items():
                scores = photos[sentence] if source is Supply.SEARCH else {f"generated for {sentence}": 0.1}
                found = (Candidate(*each) for each in scores.items() if each[0] not in find.avoid)
                plan = plan.updated({sentence: find.found(tuple(found))})
            plan = pick_by_score(plan, Copies(), reuse=False, kept=kept)
        return plan

    def pictures(plan):
        return {sentence: step.image_id for sentence, step in plan.settled().items()}

    assert pictures(drafted(())) == {"A": "a", "B": "z", "C": "generated for C", "D": "d"}
    first = picks_after(drafted(()), (), log)
    log.append([Ruling(kind="exclude", sentence="A", at=datetime.now(UTC))])
    assert pictures(drafted(first))["C"] == "generated for C"
    log.append([Ruling(kind="reopen", sentence="C", replaced="generated for C", at=datetime.now(UTC))])
    assert pictures(drafted(first)) == {"C": "z", "D": "d"}


def test_a_later_pick_does_not_change_an_offer_that_may_be_on_a_screen(log):
    review = Review(log, ["AB", "CD"])
    review.vote(0, sentence="B")
    back = review.vote(0).offer
    review.vote(2, sentence="C")
    assert (back.offered, review.step().offer) == (("p'", "q", "r"), back)
    assert "q" not in review.vote(1).offer.offered
