"""What the encoder stops for between two records, because it takes Python: more room, or a refusal."""

import re
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from . import limits
from .features import encoder as stops
from .features.batch import NUMBER, Batch
from .features.names import LONGEST
from .features.vocabulary import FIRST_CAPACITY, Move
from .methods.teams import plan

if TYPE_CHECKING:
    from .learner import Learner


def meet(learner: "Learner", batch: Batch, row: int) -> tuple[str, str] | None:
    """Do what the encoder needs before this record, or give the reason why it is refused."""
    encoder, record = learner.encoder, batch.records[row]
    match encoder.need:
        case stops.MORE_VALUES:
            learner.allot(2 * len(encoder.layout.slots))
        case stops.MORE_SLOTS:
            learner.make_room(learner.outputs, True)
        case stops.FIRST_EXAMPLE:
            _begin(learner, int(record["outputs"]))
        case stops.NEW_CLASS if encoder.classes.count < limits.CLASSES:
            classes, name = encoder.classes, record["category"]
            count = classes.count
            classes.resize(np.arange(count), count + 1, int(classes.bounds[count]) + LONGEST)
            classes.add(int(name["key"]), int(name["kind"]))
            classes.extend(batch.text, int(name["begin"]), int(name["end"]))
            learner.make_room(count + 1, False)
        case stops.NEW_CLASS:
            return "too_many_classes", f"its class would be one more than the limit of {limits.CLASSES}"
        case stops.WRONG_OUTPUTS:
            return (
                "bad_label",
                f"the label has {record['outputs']} numbers, and the model has {learner.outputs}",
            )
        case stops.TOO_WIDE:
            return "too_large", f"the record's feature map has over {2 * limits.FEATURES} features"
        case stops.OFF_THE_GRID if encoder.born or not _lay_grid(learner, batch, row):
            return (
                "bad_feature",
                f"--shape wants the same {encoder.grid} numbers each time, and no other features",
            )
    return None


def _begin(learner: "Learner", outputs: int) -> None:
    """Choose the members, now that the first example shows how wide the stream is."""
    encoder, settings, tickets = learner.encoder, learner.settings, len(learner.mixture.ledger)
    teams = plan(settings, encoder.layout.size, encoder.layout.numbers, outputs)
    members = [team.build(settings) for team in teams]
    stays = learner.affordable(teams, members, encoder.vocabulary.capacity, outputs)
    learner.recruit(list(compress(teams, stays)), outputs, list(compress(members, stays)))
    for index, member in enumerate(learner.members):
        member.initialise(encoder.vocabulary.names.count, np.random.default_rng([settings.seed, index]))
        if learner.opening:
            member.start_at(learner.opening)
    learner.mixture.reserve(tickets)
    encoder.born = True


def _lay_grid(learner: "Learner", batch: Batch, row: int) -> bool:
    """Number the inputs of --shape by their names, in natural order: p2 comes before p10."""
    terms = batch.terms[batch.records[row]["term"] :][1 : batch.records[row]["size"]]
    if len(terms) != learner.encoder.grid or (terms["kind"] != NUMBER).any():
        return False
    texts = [batch.text[term["begin"] : term["end"]].tobytes() for term in terms]
    padded = [re.sub(rb"\d+", lambda digits: digits[0].zfill(12), text) for text in texts]
    learner.move(Move(np.arange(1), max(FIRST_CAPACITY, len(terms) + 1)), learner.outputs)
    names = learner.encoder.vocabulary.names
    names.resize(np.arange(1), len(names.keys), sum(map(len, texts)) + LONGEST)
    for term in terms[sorted(range(len(terms)), key=padded.__getitem__)]:
        names.add(int(term["key"]), NUMBER)
        names.extend(batch.text, int(term["begin"]), int(term["end"]))
    return True
