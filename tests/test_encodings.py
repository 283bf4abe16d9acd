import sys

import pytest


@pytest.mark.skipif(not sys.flags.warn_default_encoding, reason="Only scripts/test turns it on.")
def test_text_opened_with_no_encoding_is_an_error(tmp_path):
    with pytest.raises(EncodingWarning):
        (tmp_path / "text").write_text("é")
