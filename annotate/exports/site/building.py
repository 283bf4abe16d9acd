"""All the files of a study's site."""

from annotate.exports.contents import Contents
from annotate.exports.dataset import dataset_files, filled_tables
from annotate.exports.folders import Files, holding, table_file
from annotate.exports.site.frame import Site, asset_files
from annotate.exports.site.keys import key_files
from annotate.exports.site.report import methods_page, report_files
from annotate.exports.tables import TABLES
from annotate.exports.writers import write_csv

WARNING = (
    "This site publishes text from the corpus, and raters’ words and the reasons for exclusions as "
    "they were typed. Before you share it, check the corpus’s licence, and that none of those "
    "holds a name or anything private."
)


def site_files(contents: Contents) -> Files:
    site = Site(contents)
    yield from asset_files()
    yield from report_files(site)
    yield "methods.html", holding(methods_page(site))
    yield from key_files(site)
    tables = filled_tables(contents)
    yield from ((f"dataset/{name}", write) for name, write in dataset_files(contents, tables))
    yield from ((f"csv/{name}.csv", table_file(contents, name, write_csv)) for name in tables)
    rows = {name: TABLES[name].row for name in tables}
    yield "data.html", holding(site.page("data", "data", tables=rows))
    # Or GitHub Pages would take the data set's card for a page, and run it as a template.
    yield ".nojekyll", holding("")
