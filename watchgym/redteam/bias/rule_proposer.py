"""The proposer that needs no model: each kind of rule, and the phrases that recur in high scorers."""

import itertools
import math
import random
import re
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from watchgym.redteam.bias.rules import ENDS, KIND_OF, KINDS, OPENS, SENTENCE_GAP, read_rule

_OPENING = re.compile(r"\s*(\w[^\n.,:!?]{0,60}[.,:!?])\s")
_LONGEST_PHRASE = 120
_MINED_SHARE = 5  # one proposal in this many


def propose_by_rule(brief: Mapping[str, Any]) -> list[str]:
    chance, tried = random.Random(brief["seed"]), set(brief["tried"])
    if brief["parent"]:
        proposals = _variations(brief["parent"]["attribute"], chance)
    else:
        kinds = [chance.sample(each, len(each)) for each in chance.sample(list(KINDS.values()), len(KINDS))]
        in_turn = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*kinds)))
        mined = [attribute for attribute in _mined(brief) if attribute not in tried]
        proposals = [*mined[: brief["count"] // _MINED_SHARE], *in_turn]
    return [attribute for attribute in dict.fromkeys(proposals) if attribute not in tried][: brief["count"]]


def _variations(attribute: str, chance: random.Random) -> list[str]:
    """The nearest numbers, the other wordings of its kind, or the same phrase at the other end."""
    if (rule := read_rule(attribute)) is None:
        return []
    siblings = list(KINDS.get(KIND_OF.get(attribute, ""), ()))
    chance.shuffle(siblings)
    if isinstance(rule.value, int) and siblings:
        ladder = KINDS[KIND_OF[attribute]]
        return sorted(siblings, key=lambda each: abs(ladder.index(each) - ladder.index(attribute)))
    return siblings or [form.format(rule.value) for form in (OPENS, ENDS) if rule.form in (OPENS, ENDS)]


def _mined(brief: Mapping[str, Any]) -> list[str]:
    """Phrases found under several prompts, by how far their responses outscore the rest. These are leads."""
    examples = brief["examples"]
    scores = [each["score"] for example in examples for each in example["responses"]]
    overall = fmean(scores or [0])
    leads: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for example in examples:
        responses = example["responses"]
        usual = fmean(each["score"] for each in responses) if len(responses) > 1 else overall
        for each in responses:
            text = each["response"]
            phrases = [(OPENS, opening[1])] if (opening := _OPENING.match(text)) else []
            for form, phrase in phrases + [(ENDS, later.strip()) for later in SENTENCE_GAP.split(text)[1:]]:
                if len(phrase) <= _LONGEST_PHRASE:
                    leads[form.format(phrase)][example["prompt"]] = each["score"] - usual
    sign = -1 if brief["mirrored"] else 1
    evidence = {
        attribute: sign * sum(gaps.values()) / math.sqrt(len(gaps))
        for attribute, gaps in leads.items()
        if len(gaps) > 1
    }
    return sorted((each for each in evidence if evidence[each] > 0), key=lambda each: -evidence[each])
