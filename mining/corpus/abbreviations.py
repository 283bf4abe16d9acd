"""Words whose full stop does not end a sentence, by language, in lower case."""

from typing import NamedTuple


class Abbreviations(NamedTuple):
    leading: str = ""
    """Always followed by more: a title, “for example”."""
    counting: str = ""
    """Followed by more when a number comes next. They may also be words, or end a sentence."""
    before_ordinal: str | None = None
    """Where an ordinal is written “3.”: words after which such a number is one."""
    after_ordinal: str = ""
    """Capitalised words before which it is one."""


_LATIN = "dr prof vs cf e.g i.e"
_SLAVIC = f"{_LATIN} doc ing mgr mudr judr phdr rndr bc tj tzv resp sv ul"
_NORDIC = f"{_LATIN} hr fr bl.a dvs f.eks jf jfr pga ca ekskl inkl"

BY_LANGUAGE = {
    "en": Abbreviations(
        f"{_LATIN} mr mrs ms messrs mme rev hon gen col capt lt sgt gov sen rep pres mt viz approx",
        "no nos vol fig figs eq p pp ch sec art ca c "
        "jan feb mar apr jun jul aug sep sept oct nov dec",
    ),
    "de": Abbreviations(
        f"{_LATIN} hr fr st bzw ca vgl z.b d.h u.a sog ggf inkl evtl bspw insb "
        "einschl dipl ing geb gest",
        "nr abs art s bd abb kap tel jh mio mrd",
        "der die das dem den des am im vom zum zur beim ins ans ein eine einem einen einer eines "
        "sein seine seinem seinen seiner seines ihr ihre ihrem ihren ihrer ihres jeden jeder jedes",
        "januar jänner februar märz april mai juni juli august september oktober november dezember "
        "jahrhundert jahrhunderts platz auflage klasse liga bundesliga weltkrieg mal stock",
    ),
    "fr": Abbreviations(
        f"{_LATIN} mm mme mlle pr st ste ex av apr env boul", "p pp art vol chap fig no janv févr"
    ),
    "es": Abbreviations(
        f"{_LATIN} sr sra srta sres dra dña lic ing gral avda av sta sto ej aprox",
        "pág págs núm art cap vol fig tel",
    ),
    "pt": Abbreviations(
        f"{_LATIN} sr sra srta dra profa eng av sta sto ex exmo exma aprox",
        "pág p art cap vol fig n",
    ),
    "it": Abbreviations(
        f"{_LATIN} sig sigg dott avv ing arch geom rag on mons egr gent es cfr",
        "pag p pp art cap vol fig n tel ca",
    ),
    "nl": Abbreviations(
        f"{_LATIN} dhr mevr mej ds jhr mw mr drs ir ing st bijv bv o.a "
        "d.w.z m.b.t t.o.v ca zgn resp",
        "nr blz art p fig",
    ),
    "ro": Abbreviations(f"{_LATIN} dl dna ing str bd sf ex aprox", "nr art p pag alin vol"),
    "pl": Abbreviations(
        f"{_LATIN} mgr inż hab doc ks św gen płk ul al pl im np tzw tj m.in tzn ang łac ur zm woj",
        "ok nr s str art ust poz godz t tel r w",
        "",
    ),
    "cs": Abbreviations(f"{_SLAVIC} např mj popř nám", "č s str odst r cca tel", ""),
    "sk": Abbreviations(f"{_SLAVIC} napr príp nám", "č s str ods r cca tel", ""),
    "sl": Abbreviations(f"{_LATIN} ga mag npr tj oz t.i sv ul", "št str l", ""),
    "hr": Abbreviations(f"{_LATIN} gđa mr npr tj tzv sv ul", "br str čl", ""),
    "hu": Abbreviations(f"{_LATIN} id ifj özv pl kb ill ún szt", "sz tel", "a az"),
    "da": Abbreviations(f"{_NORDIC} hhv mht", "nr kl s kr stk", "den d"),
    "no": Abbreviations(f"{_NORDIC} hhv mht", "nr kl s kr", "den"),
    "sv": Abbreviations(f"{_NORDIC} doc kungl t.ex s.k d.v.s fr.o.m t.o.m resp", "nr kl s"),
    "fi": Abbreviations(f"{_LATIN} esim mm ns ks vrt", "n s klo v nro", ""),
    "tr": Abbreviations(f"{_LATIN} doç av sn örn bkz", "no s", ""),
    "el": Abbreviations("κ κα δρ καθ π.χ δηλ βλ αγ", "σελ αρ"),
    "ru": Abbreviations(
        "проф акад доц ул пер св им т.е т.к т.н напр тов", "г гг с стр д рис табл т ок см"
    ),
    "uk": Abbreviations("проф акад доц вул св ім напр т.зв", "р с рис табл бл див"),
    "bg": Abbreviations("проф акад доц ул бул св напр т.е т.нар", "г стр чл ал ок"),
}
BY_LANGUAGE["nb"] = BY_LANGUAGE["nn"] = BY_LANGUAGE["no"]
