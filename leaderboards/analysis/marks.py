"""How each row differs from its study's recipe, in a few words."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from benchkit.plugins.row import FOR_EVERY_METHOD
from benchkit.store.results import Entry, Recipes
from benchkit.study.rows import typed

WORDS: dict[tuple[str, JsonValue], str] = {
    ("optimiser", "muon"): "Muon",
    ("optimiser", "adamw"): "AdamW",
    ("loss", "dice"): "Dice loss",
    ("loss", "dice_ce"): "Dice and CE loss",
    ("mirroring", True): "mirroring",
    ("mirroring", False): "no mirroring",
    ("enhance", True): "CLAHE",
    ("enhance", False): "no CLAHE",
    ("largest_component", True): "largest component",
    ("largest_component", False): "all components",
    ("whole_scan", True): "no window",
    ("whole_scan", False): "sliding window",
    ("by_certainty", True): "surest component",
    ("by_certainty", False): "largest component",
    ("batch", None): "own batch",
}


def shared_recipe(entries: Iterable[Entry]) -> Recipes | None:
    """Where rows of several studies meet, all are marked against the recipe of most, or else of the first."""
    recipes = [entry.recipes for entry in sorted(entries, key=lambda entry: entry.planned_at) if entry.recipes]
    counts = Counter(one.study for one in recipes)
    return max(recipes, key=lambda one: counts[one.study], default=None)


def marks_of(entries: Iterable[Entry], shared: Recipes | None) -> list[str]:
    """Over all of a row's fits, since tuning may choose another recipe in each fold."""
    return list(dict.fromkeys(mark for entry in entries for mark in _marks(entry, shared)))


def _marks(entry: Entry, shared: Recipes | None) -> Iterator[str]:
    yield from ["external"] if entry.kind == "external" else entry.advantages
    for recipes in (entry.recipes, *entry.member_recipes):
        if recipes and shared:
            yield from _differences(recipes, shared)


def _differences(recipes: Recipes, shared: Recipes) -> Iterator[str]:
    differences = recipes.own.differences(shared.study)
    if recipes.own_training:
        yield "own training"
        differences = {key: value for key, value in differences.items() if key in FOR_EVERY_METHOD}
    for key, value in differences.items():
        shown = f"{value:.3g}" if isinstance(value, float) else typed(value)
        yield key.partition(".")[0] if "." in key else WORDS.get((key, value), f"{key.replace('_', ' ')} {shown}")
