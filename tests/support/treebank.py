"""A small treebank with made-up tags and trees, for checking arithmetic."""

import random

from tests.support.tiny import tiny_sentences


def random_parses(count, seed=0):
    """Each sentence is a list of (form, tag, head from 1 or 0 for the root, label)."""
    rng = random.Random(seed)
    sentences = []
    for text in tiny_sentences(count, seed):
        forms = [*text.removesuffix(".").split(), rng.choice([".", "Seán", "zigzag"])]
        order = rng.sample(range(1, len(forms) + 1), len(forms))
        heads = {word: rng.choice(order[:at] or [0]) for at, word in enumerate(order)}
        tags = rng.choices(["NOUN", "VERB", "DET"], k=len(forms))
        labels = rng.choices(["nsubj", "obj", "nmod:poss"], k=len(forms))
        sentences.append([(f, tags[at], heads[at + 1], labels[at]) for at, f in enumerate(forms)])
    return sentences


def write_treebank(path, sentences):
    blocks = (
        "".join(
            f"{number}\t{form}\t_\t{tag}\t_\t_\t{head}\t{label}\t_\t_\n"
            for number, (form, tag, head, label) in enumerate(words, 1)
        )
        for words in sentences
    )
    path.write_text("\n".join(blocks), encoding="utf-8")
    return path
