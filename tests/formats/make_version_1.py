"""How the files of version 1 were made: `python -m tests.formats.make_version_1 DIR`.

Their text, coefficients and labels are made up for tests: no model ran and nobody labelled. The
files stand for those that users already hold, so never make them again to get a test to pass.
"""

import shutil
import sys
from pathlib import Path

from benchmarks.harness import installation
from tests.annotate.exports.made_up import full_study, write_run

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with installation() as home:
        from django.db import connection

        from annotate.exports.backup.making import make_backup
        from annotate.exports.formats import Export

        write_run(folder / "run-v1.jsonl.gz")
        with (folder / "study-v1.zip").open("wb") as out:
            Export(full_study(), "archive").write(out)
        make_backup(folder / "backup-v1.zip")
        connection.close()
        (home / "secret_key").unlink()
        shutil.make_archive(str(folder / "home-v1"), "zip", home)
