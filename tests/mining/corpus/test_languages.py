"""Abbreviations, ordinals and list numbers. Bars stand where sentences end."""

import pytest

TEXTS = [
    (
        "en",
        "Thank you, Ms. Speaker.|It took 20 ms.|Then Gen. Lee and Prof. Wu read Fig. 3.|I said no.",
    ),
    ("en", "He was born in 1920.|He came in 3.|She said no.|Nobody left."),
    ("en", "Do this:|1. Water the plant.|2. Loosen the soil.|3. Lift it."),
    ("en", "the ship came in.|it was late.|we left."),
    (
        "de",
        "Er spielt in der 2. Liga.|Am 3. Tag kam Dr. Weber, z.B. mit ca. 40 Gästen.|Es war 1990.",
    ),
    ("de", "Berlin, 3. Oktober 1990.|Das steht in Abs. 2 bzw. Nr. 4.|Er wurde 80.|Dann starb er."),
    ("de", "Er wurde eingekerkert.|1819 zog er in die Hauptstr. 5 um.|Das ist einschl. Porto."),
    ("de", "Er rief: „Das Haus ist verkauft. 1819 war es neu.“|Dann ging er."),
    ("fr", "L'eau est froide.|C'est ce que dit J. Martin.|Il pleut."),
    ("fi", "Kaupunki kasvoi nopeasti.|1970-luvulla se pieneni."),
    ("nl", "De omzet van de firma was vorig jaar nog niet meer dan 16 mln. gulden.|Het regent."),
    ("de-AT", "Im 19. Jahrhundert wuchs die Stadt.|Sie feierte ihren 50. Geburtstag."),
    ("fr", "M. Dupont et Mme. Roux habitent av. Foch.|Voir p. 12, cf. Martin.|Il pleut."),
    ("es", "El Sr. García y la Dra. Ruiz viven en la Avda. Mayor.|Véase la pág. 12.|Llueve."),
    ("pt", "O Sr. Silva mora na Av. Brasil.|Veja a pág. 12.|Chove muito."),
    ("it", "Il dott. Rossi e l'avv. Bianchi leggono l'art. 3.|Vedi pag. 12.|Piove."),
    ("nl", "Dhr. Jansen en mevr. De Vries wonen o.a. in Delft.|Zie blz. 12.|Het regent."),
    ("pl", "Mieszka przy ul. Długiej od 1920 r.|Ma ok. 40 lat, m.in. dzięki prof. Nowakowi.|Pada."),
    ("pl", "Zajął 3. miejsce w 1999 r. w Krakowie.|Wszystko jest ok.|Rzeka jest płytka."),
    ("cs", "Narodil se 3. května 1920 v Brně.|Učil ho např. prof. Novák.|Prší."),
    ("hu", "A 3. emeleten lakik dr. Kovács.|Kb. 40 éves.|Esik az eső."),
    ("da", "Han kom den 3. maj kl. 12.|Han så bl.a. Tivoli.|Det regner."),
    ("nb", "Han kom 17. mai kl. 12.|Han så bl.a. Oslo.|Det regner."),
    ("sv", "Han såg t.ex. Lund och bl.a. Malmö.|Han kom kl. 12.|Det regnar."),
    ("fi", "Hän tuli 3. toukokuuta.|Hän näki esim. Turun.|Sataa."),
    ("ro", "Dl. Popescu stă pe str. Mare, nr. 4.|Plouă."),
    ("ru", "Он жил на ул. Ленина с 1920 г. вместе с проф. Ивановым.|См. рис. 3.|Идёт дождь."),
    ("uk", "Він жив на вул. Шевченка з 1920 р. разом із проф. Коваленком.|Іде дощ."),
    ("el", "Ο κ. Παπάς είδε π.χ. την Αθήνα.|Βρέχει."),
]


@pytest.mark.parametrize(("language", "text"), TEXTS)
def test_sentences_end_where_they_should(read, language, text):
    assert read("a.txt", text.replace("|", " "), language=language) == text.split("|")
