import pytest

from annotate.studies.kinds import default_basis_rule
from annotate.studies.patterns import InvalidPattern, check_patterns
from tests.support.studies import pattern

RULE = default_basis_rule()


def test_patterns_are_tidied():
    given = pattern(ranks=[24, 3, 3, 0], description="  Ends with\n“of” ")
    assert check_patterns([given], 25, RULE) == [("Ends with “of”", "shallow", "", [0, 3, 24])]


def test_a_basis_sets_the_kind_by_the_rule():
    given = [pattern("semantic", basis="syntax"), pattern("semantic")]
    assert [p.kind for p in check_patterns(given, 25, RULE)] == ["shallow", "semantic"]
    other = RULE | {"syntax": "semantic"}
    assert check_patterns([pattern(basis="syntax")], 25, other)[0].kind == "semantic"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"ranks": [1, 2]}, "Pattern 2 (“Birds”) covers 2 prefixes. A pattern needs at least 3."),
        ({"ranks": [1, 1, 1]}, "covers 1 prefix."),
        ({"ranks": [1, 2, 25]}, "not among the 25 shown"),
        ({"ranks": [-1, 2, 3]}, "not among the 25 shown"),
        ({"description": " \n"}, "Pattern 2 needs a description."),
        ({"description": "x" * 1001}, "over 1,000 characters"),
        ({"kind": ""}, "needs a kind"),
        ({"basis": "rhyme"}, "unknown basis"),
    ],
)
def test_a_fault_names_its_pattern(fault, message):
    with pytest.raises(InvalidPattern) as refused:
        check_patterns([pattern(), pattern(description="Birds") | fault], 25, RULE)
    assert message in str(refused.value)
    assert refused.value.place == 1
