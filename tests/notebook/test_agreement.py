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
