"""Seeded damage to an input. Set CTK_TEST_MUTATIONS=100000 for a long run."""

import os
import random

ROUNDS = int(os.environ.get("CTK_TEST_MUTATIONS", "100"))


def mutants(data, hot=None):
    """*hot* is how many leading bytes hold the structure."""
    chance = random.Random(0)
    for _ in range(ROUNDS):
        mutant = bytearray(data)
        for _ in range(chance.choice([1, 1, 2, 8])):
            at = chance.randrange(
                min(len(mutant), chance.choice([hot or len(data), len(data)])) or 1
            )
            match chance.randrange(8):
                case 0:
                    del mutant[at:]
                case 1:
                    del mutant[at : at + chance.randrange(40)]
                case 2:
                    mutant[at:at] = mutant[max(0, at - chance.randrange(80)) : at]
                case 3 | 4:
                    mutant[at : at + 4] = chance.choice(
                        [b"\xff" * 4, bytes(4), b"\xff\xff\xff\x7f", b"9999"]
                    )
                case _:
                    mutant[at : at + 1] = chance.randbytes(1)
        yield bytes(mutant)
