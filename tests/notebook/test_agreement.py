import random

import krippendorff
import pandas
import pytest

import keylore


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_a_file_and_data_frames_long_or_wide_give_the_alpha_of_another_package(level, tmp_path):
    rng = random.Random(3)
    rows = [
        (item, rater, item % 4 + rng.randint(0, 2))
        for item in range(30)
        for rater in "abc"
        if rng.random() < 0.85
    ]
    long = pandas.DataFrame(rows, columns=["unit", "who", "score"])
    wide = long.pivot(index="unit", columns="who", values="score")
    long.to_csv(tmp_path / "long.csv", index=False)
    named = {"item": "unit", "annotator": "who", "label": "score"}
    expected = krippendorff.alpha(wide.to_numpy().T, level_of_measurement=level)
    frames = [(wide, {}), (wide.rename_axis(None), {}), (wide.reset_index(), {})]
    frames += [(wide.reset_index(drop=True), {}), (long[::-1], named)]
    for table, columns in [(tmp_path / "long.csv", named), *frames]:
        found = keylore.agreement(table, level=level, **columns)
        assert found.krippendorff_alpha.value == pytest.approx(expected)
        assert (found.ratings, sorted(found.annotators)) == (len(rows), ["a", "b", "c"])


def test_a_data_frames_names_are_never_taken_for_ratings():
    rng = random.Random(0)
    rows = [[(item + (rng.random() < 0.3)) % 3 for _ in range(3)] for item in range(20)]
    numbered = pandas.DataFrame(rows)
    expected = krippendorff.alpha(numbered.to_numpy().T, level_of_measurement="nominal")
    named = numbered.map(["yes", "no", "maybe"].__getitem__).set_axis(["ann", "bo", "cy"], axis=1)
    long = named.stack().rename_axis(["item", "annotator"]).rename("label")
    for table, options in [
        (numbered, {}),
        (named, {}),
        (named.T, {"layout": "transposed"}),
        (numbered.T, {"layout": "transposed", "annotator": None}),
        (named.assign(extra="no"), {"annotator": ["ann", "bo", "cy"]}),
        (long.to_frame(), {}),
        (long.to_frame().unstack(), {}),
        (pandas.DataFrame([row.count(n) for n in range(3)] for row in rows), {"layout": "counts"}),
    ]:
        found = keylore.agreement(table, **options)
        assert (found.krippendorff_alpha.value, found.ratings) == (pytest.approx(expected), 60)


def test_a_confusion_matrix_is_matched_by_its_index():
    matrix = pandas.DataFrame([[10, 2], [3, 15]])
    named = matrix.set_axis(["y", "n"], axis=0).set_axis(["y", "n"], axis=1)
    for table in (matrix, matrix[::-1], named[["n", "y"]]):
        (pair,) = keylore.agreement(table, layout="confusion").pairs
        assert pair.cohen_kappa.value == pytest.approx((25 * 30 - 462) / (900 - 462))


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [([[1, 2]], {}, "a data frame, not list"), ("a.csv", {"rater": "a"}, "no option “rater”")],
)
def test_a_mistake_is_named(table, options, cause):
    with pytest.raises(keylore.UserError, match=cause):
        keylore.agreement(table, **options)
