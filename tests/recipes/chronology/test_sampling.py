from collections import Counter
from dataclasses import asdict, replace
from itertools import combinations
from random import Random

import pytest

from visual_explica.recipes.chronology.audit import audit_options
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.recipes.chronology.dates.spans import Span
from visual_explica.recipes.chronology.dating import Dating
from visual_explica.recipes.chronology.eras import read_eras
from visual_explica.recipes.chronology.items.records import Dated, Event
from visual_explica.recipes.chronology.items.sampling import sample_items
from visual_explica.recipes.chronology.items.splits import split_pictures
from visual_explica.recipes.chronology.settings import ItemsConfig

CENTURIES = read_eras("centuries")
EVENTS = [Event(f"event {year}", year) for year in range(1600, 2000, 3)]


def picture(name, first, width=0, category="a", is_color=True):
    span = Span(first, first + width)
    return Dated(str(name), span, category, CENTURIES.of(span), not width, is_color)


def collection(count, seed=0):
    random = Random(seed)
    return [
        picture(
            n, random.randrange(1600, 1990), random.choice([0, 0, 4, 30]), random.choice("abc"), random.random() < 0.8
        )
        for n in range(count)
    ]


def flat(sampled):
    return [item for items in sampled.values() for item in items]


def assert_sound(sampled, pictures, config):
    """By plain arithmetic, and not by the product's own check."""
    by_id = {each.image_id: each for each in pictures}
    for kind, items in sampled.items():
        assert max(Counter(each for item in items for each in item.image_ids).values(), default=0) <= config.max_uses
        assert len({(frozenset(item.image_ids), item.event) for item in items}) == len(items) <= config.max_items
        places = Counter()
        for item in items:
            shown = [by_id[each] for each in item.image_ids]
            for one, other in combinations(sorted(shown, key=lambda each: each.span.first), 2):
                assert other.span.first - one.span.last >= config.min_gap
            named = [shown[int(place) - 1] for place in item.answer.split(",")] if len(shown) > 1 else shown
            years, categories = sorted(each.span.first for each in shown), {each.category for each in shown}
            if kind == "era":
                assert item.answer == shown[0].era
                places[len(item.options), 0, item.options.index(item.answer)] += 1
            elif kind == "year":
                assert int(item.answer) == shown[0].span.first == shown[0].span.last
            else:
                places.update((len(shown), rank, int(place) - 1) for rank, place in enumerate(item.answer.split(",")))
            if kind == "sort":
                assert ([each.span.first for each in named], len(shown)) == (years, 4 + (len(categories) > 1))
            if kind == "earlier":
                assert (named[0].span.first, len(categories), {each.is_color for each in shown}) == (
                    years[0],
                    1,
                    {True},
                )
            if kind == "event":
                assert named[0].span == Span(item.event.year, item.event.year)
        assert all(
            places[size, rank, each] == count for (size, rank, _), count in places.items() for each in range(size)
        )


@pytest.mark.parametrize(
    ("count", "settings"),
    [
        (0, {}),
        (7, {}),
        (40, {"max_uses": 6}),
        (300, {}),
        (300, {"min_gap": 40, "max_uses": 1}),
        (300, {"max_items": 23}),
    ],
)
def test_answers_are_certain_positions_balanced_and_a_second_draw_changes_nothing(count, settings):
    pictures, config = collection(count), ItemsConfig(**settings)
    sampled = sample_items(pictures, EVENTS, (), config)
    assert_sound(sampled, pictures, config)
    assert all(sampled.values()) or count < 300
    assert sample_items(pictures, EVENTS, flat(sampled), config) == sampled
    assert sample_items(reversed(pictures), reversed(EVENTS), (), config) == sampled


def test_the_seed_decides():
    assert sample_items(collection(60), EVENTS, (), ItemsConfig()) != sample_items(
        collection(60), EVENTS, (), ItemsConfig(seed=1)
    )


@pytest.mark.parametrize("seed", range(3))
def test_more_pictures_keep_every_item_and_fewer_or_redated_ones_stay_sound(seed):
    pictures, config = collection(200, seed), ItemsConfig()
    before = flat(sample_items(pictures[:120], EVENTS, (), config))
    after = sample_items(pictures, EVENTS, before, config)
    assert set(before) < set(flat(after))
    assert_sound(after, pictures, config)
    changed = [picture(each.image_id, 1700, category=each.category) for each in pictures[:5]] + pictures[10:]
    last = sample_items(changed, EVENTS[1:], flat(after), config)
    assert_sound(last, changed, config)
    assert len(set(flat(last)) & set(flat(after))) > 0.7 * len(flat(after))


def test_eras_are_balanced_within_a_category_and_one_that_gives_its_era_away_is_not_asked():
    counts = {("bowl", 1650): 30, ("bowl", 1750): 20, ("bowl", 1850): 8, ("bowl", 1950): 1, ("coin", 1650): 40}
    counts |= {("fan", 1750): 9, ("fan", 1850): 9, ("fan", 1950): 1}
    pictures = [picture((cell, n), cell[1], category=cell[0]) for cell, count in counts.items() for n in range(count)]
    cells = {each.image_id: (each.category, each.span.first) for each in pictures}

    def asked(config):
        return Counter(cells[item.image_ids[0]] for item in sample_items(pictures, (), (), config)["era"])

    assert asked(ItemsConfig()) == {
        cell: min(count, 8 + (cell[0] == "fan")) for cell, count in counts.items() if cell[0] != "coin"
    }
    assert asked(ItemsConfig(balance_eras=False))["coin", 1650] >= 38


def test_an_era_item_offers_its_own_categorys_eras_first_and_goes_when_that_has_one_left():
    firsts = {"bowl": (1250, 1350, 1450), "fan": (1650, 1750, 1850)}
    pictures = [picture((year, n), year, category=name) for name in firsts for year in firsts[name] for n in range(6)]
    config = ItemsConfig(era_options=3)
    items = sample_items(pictures, (), (), config)["era"]
    assert Counter(frozenset(era[:2] for era in item.options) for item in items) == {
        frozenset(("13", "14", "15")): 18,
        frozenset(("17", "18", "19")): 18,
    }
    fewer = sample_items([each for each in pictures if each.span.first < 1700], (), items, config)["era"]
    assert {item.answer[:2] for item in fewer} == {"13", "14", "15"}


def test_eras_that_come_later_are_offered_in_every_item_so_that_no_option_stands_out():
    def is_told_by_options(items):
        return audit_options([asdict(each) | {"item_id": each.item_id} for each in items]).beats_chance

    pictures = [picture((year, n), year) for year in range(1250, 1950, 100) for n in range(20)]
    older = sample_items(pictures[:100], (), (), ItemsConfig())["era"]
    items = sample_items(pictures, (), older, ItemsConfig())["era"]
    assert not is_told_by_options(items)
    asked_before = {item.image_ids for item in older}
    assert is_told_by_options([*older, *(item for item in items if item.image_ids not in asked_before)])


def test_eras_are_balanced_again_when_one_loses_pictures():
    pictures = [picture((year, n), year) for year in (1650, 1750) for n in range(20)]
    older = sample_items(pictures, (), (), ItemsConfig())["era"]
    items = sample_items(pictures[:30], (), older, ItemsConfig())["era"]
    assert list(Counter(item.answer for item in items).values()) == [10, 10]


def test_an_events_other_pictures_could_be_answers_too():
    photos = [picture(year, year, category=str(year)) for year in range(1900, 2000, 10)]
    paintings = [picture(year, year, category="painting") for year in range(1500, 1700)]
    events = [Event(str(year)[::-1], year) for year in range(1900, 2000, 10)]
    items = sample_items([*photos, *paintings], events, (), ItemsConfig(max_uses=9))["event"]
    assert len(items) == 8
    assert min(int(each) for item in items for each in item.image_ids) == 1900


def test_views_of_an_object_share_a_split_that_later_ones_do_not_move():
    config = ItemsConfig(train_share=0.5)
    entries = [CollectionPicture(f"view {n}", Dating(), objects=(f"object {n // 3}",)) for n in range(90)]
    splits = split_pictures(entries, {}, config)
    assert all(len({splits[f"view {n + view}"] for view in range(3)}) == 1 for n in range(0, 90, 3))
    assert 20 < Counter(splits.values())["train"] < 70
    renamed = [replace(each, objects=(*each.objects, f"a page of {each.objects}")) for each in entries]
    assert split_pictures(renamed, splits, config) == splits != split_pictures(renamed, {}, config)
