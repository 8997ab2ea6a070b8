"""A report's graph, and the four ways in which the field compares two of them."""

from collections.abc import Callable, Hashable, Mapping, Set
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

# The work grows with the square of the length, and only a reply that loops is this long.
MAX_WORDS = 2000
MAX_CHARACTERS = 20_000  # as well, since one word of Chinese can hold any number of word pieces


class Entity(NamedTuple):
    text: str
    label: str


class Relation(NamedTuple):
    source: int  # places in the graph's entities
    kind: str
    target: int


@dataclass(frozen=True, slots=True)
class Graph:
    entities: tuple[Entity, ...] = ()
    relations: tuple[Relation, ...] = ()
    empty: bool = False  # the text held nothing that the model can read
    windowed: bool = False
    cut: bool = False

    @classmethod
    def from_package(cls, entities: Mapping[str, Any], **flags: bool) -> Self:
        """Build it from the `entities` of one of the radgraph package's annotations."""
        places = {key: place for place, key in enumerate(entities)}
        return cls(
            tuple(Entity(entity["tokens"], entity["label"]) for entity in entities.values()),
            tuple(
                Relation(places[key], kind, places[target])
                for key, entity in entities.items()
                for kind, target in entity["relations"]
            ),
            **flags,
        )


def _entities(graph: Graph) -> Set[Hashable]:
    return set(graph.entities)


def _relations(graph: Graph) -> Set[Hashable]:
    return {(graph.entities[s], kind, graph.entities[t]) for s, kind, t in graph.relations}


def _entities_marked_if_related(graph: Graph) -> Set[Hashable]:
    sources = {relation.source for relation in graph.relations}
    return {(entity, place in sources) for place, entity in enumerate(graph.entities)}


def _relations_or_lone_entities(graph: Graph) -> Set[Hashable]:
    """As in the reference, case is ignored in relations alone, and so is the target's label."""
    entities = graph.entities
    sources = {relation.source for relation in graph.relations}
    return {entity for place, entity in enumerate(entities) if place not in sources} | {
        (entities[source].text.lower(), entities[source].label, kind, entities[target].text.lower())
        for source, kind, target in graph.relations
    }


def _f1(items: Callable[[Graph], Set[Hashable]], prediction: Graph, reference: Graph) -> float:
    predicted, true = items(prediction), items(reference)
    return 2 * len(predicted & true) / (len(predicted) + len(true) or 1)


def _mean(prediction: Graph, reference: Graph) -> float:
    return (_f1(_entities, prediction, reference) + _f1(_relations, prediction, reference)) / 2


FORMS: dict[str, Callable[[Graph, Graph], float]] = {
    "simple": partial(_f1, _entities),
    "partial": partial(_f1, _entities_marked_if_related),
    "complete": partial(_f1, _relations_or_lone_entities),
    "mean": _mean,
}
