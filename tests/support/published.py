"""Published figures, which the tests reproduce."""

# Each word is one item, and each of its characters one annotator's label. A dot is no label.
_TABLES = {
    # Krippendorff 2011, Computing Krippendorff's Alpha-Reliability: four observers, twelve units.
    "krippendorff_4x12": "11.1 2232 3333 3333 2222 1234 4444 1121 2222 .555 ..11 ..3.",
    # Fleiss 1971, Measuring Nominal Scale Agreement among Many Raters: six diagnoses a patient.
    "fleiss1971_diagnoses": """
        444444 222555 233335 555555 222444 113333 333355 113334 114444 555555
        144444 124444 222333 144444 224445 333335 111455 111112 224444 133555
        555555 244444 224555 114444 144445 222224 111155 224444 133333 555555""",
    # The worked example of Wikipedia's article on Fleiss' kappa.
    "fleiss_wikipedia": """
        55555555555555 22333333444455 33344444555555 22233333333344 11223333333345
        11111112222222 11122333333444 11222223334455 11111122222334 22334445555555""",
    # Artstein and Poesio 2008, Inter-Coder Agreement for Computational Linguistics:
    # statements, information requests and checks.
    "artstein_poesio": "ss " * 46 + "ii " * 32 + "cc " * 10 + "is " * 6 + "ic " * 6,
}

GPT2_TEXT = (
    "The following is a list of powers of 10: 1, 10, 100, 1000, 10000, 100000, 1000000, 10000000"
)
GPT2_KEY_9_652 = [
    *(-0.14072, -0.10398, -0.12391, -0.04059, -0.11065, -0.05190, -0.11276, -0.06905, -0.11189),
    *(-0.03059, -0.10337, -0.04322, 1.59356, -0.14206, 2.51166, -0.13316, 2.51967, -0.11361),
    *(3.07653, -0.11637, 0.53939, 2.34997, -0.14952, -0.16476, 1.94491, -0.13690, -0.08802),
    2.18489,
]
"""That key's coefficient on each token of the text, as a TransformerLens notebook prints it."""


def rating_rows(table):
    """(item, annotator, label)"""
    return [
        (str(item), f"r{annotator}", label)
        for item, labels in enumerate(_TABLES[table].split(), 1)
        for annotator, label in enumerate(labels, 1)
        if label != "."
    ]
