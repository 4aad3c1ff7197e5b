"""Where a full stop does not end a sentence, language by language. The lists are model-written.

Initials, single letters and forms such as z.B. need no entry. Nor does a short word that only
comes before lower-case words. One that is also an ordinary word belongs among the trailing ones,
because a model may drop a sentence that is joined to another. An entry in lower case also stands
for its capitalised form.
"""

# ruff: noqa: RUF001 (Cyrillic and Greek letters look like Latin ones)

from typing import NamedTuple

from lenbeam._util.patterns import pattern


class Conventions(NamedTuple):
    leading: str = ""  # Abbreviations that never end a sentence, such as titles.
    trailing: str = ""  # Those that end one if a capital follows, and words that look like them.
    runs_on: str = "(?!)"  # A pattern that matches just after a mark that ends no sentence.
    marks: str = ""  # That end a sentence in this language alone.


EVERYWHERE = "Dr Mr Mrs Ms Mme Prof Sr Sra St vs"  # These come with foreign names.
_NUMBER = r"(?<![\d,:/])(?<!\d\.)(?:[1-9]\d{0,2}|0[1-9])"
_ORDINAL = rf"(?:{_NUMBER}|\b[IVX]{{1,6}})\."
_DATE = rf"(?<={_NUMBER}\.)\s(?:(?:[1-9]\d?|0[1-9])\.|[12]\d{{3}}\b)"  # As in 28. 10. 1918.
# German nouns have capitals, so an ordinal shows by the word before it or by its noun.
_GERMAN_ORDINAL = (
    r"(?<=\b(?i:d(?:e[mnrs]|ie|as)|[aiu]m|zu[mr]|vom|beim|[ai]ns|jede[mnrs]?|diese[mnrs]?"
    rf"|(?:[dkms]?ein|ihr|unser)(?:e[mnrs]?)?|dessen|deren)\s{_ORDINAL})"
    r"(?!\s(?:D(?:e[mnr]|ie|as)|E[rs]|Sie|Ich|Wir|[AI]m|In|Und|Aber|Doch)\b)"
    rf"|(?<=(?:\(|\d\.\s?(?:und|oder|bis|[/\u2013-])\s?)\d\d?\.)(?!\))|(?<=\b[nv]\.)\sChr\b"
    rf"|(?<={_ORDINAL})\s(?:(?:Jan|Feb|Aug|Sept|Okt|Nov|Dez)(?:uar|ruar|ust|ember|ober)?|Jänner"
    r"|März|April|Mai|Ju[nl]i|Jahr(?:hundert|tausend|estag)s?|Jh|Minute|Platz|Klasse|Stock"
    r"|(?:Bundesl|L)iga|Weltkriege?s?|Auflage|Spieltag|Runde|Etappe|Geburtstag|Mal|FC)\b"
)
_NORWEGIAN = Conventions(
    "adm ang ca dr dvs ekskl evt fhv frk hhv hr iflg inkl jf jfr kl mht pga prof sml vedr",
    "art avd etc fig kap kr m.m m.fl mill mrd mv nr osv pkt tlf i å",
    _DATE,
)
_BOSNIAN_CROATIAN = Conventions(
    "doc dr gđa gosp ing mr npr odn prof sv tj tzv ul usp", "br čl god itd sl st str", _DATE
)

CONVENTIONS = {
    "ar": Conventions("أ.د", "إلخ الخ"),
    "bg": Conventions(
        "акад бул вж ген гр доц инж напр пл проф св ул", "др лв млн млрд стр т.н хил чл е"
    ),
    "ca": Conventions("Av Dra Mn Srs Srta Sta", "aprox art cap etc núm pàg tel"),
    "cs": Conventions(
        """Bc cca doc dr gen Ing JUDr kpt Mgr mj MUDr MVDr nám např PhDr plk popř por prof př resp
        RNDr sv tj tzn tzv ul vč zejm""",
        "aj apod atd čl hod kap Kč mil min mld obr odst písm Sb s.r.o a.s stol str tab tel tis",
        _DATE,
    ),
    "da": Conventions(
        "adm ang ca dr dvs ekskl evt fhv fr frk hhv hr iflg inkl jf kl mht pga prof Sct Skt vedr",
        "afd art etc fig kap kr m.m m.fl mia mio mv nr osv pkt stk tlf i ø å",
        _DATE,
    ),
    "de": Conventions(
        """allg Bd bes bspw bzgl bzw ca Co Dipl dt ehem einschl engl ev evtl exkl Fa Fr
        Frl geb gegr gem gest ggf Hbf Hl Hr Hrn Hrsg Ing inkl insb ital kath lat lt Mag med
        Mill mind Mio Mrd Nr rd rer sog stellv Tsd vgl zzgl""",
        """Abb Abs Anm Apr Art Aufl Aug Chr Dez etc e.V Feb ff Inc Jan Jh Jr Kap Ltd max min Nov
        Okt Pkt Sek Sep Sept Std Tab Tel usf usw Ziff""",
        rf"{_DATE}|{_GERMAN_ORDINAL}|(?<=[Ss]tr\.)\s[\d\p{{Ll}}]"
        r"|(?<=\b\p{Ll}\.)\s\p{L}\.",  # As in z. B., which after a number looks like a unit.
    ),
    "el": Conventions(
        "Αγ βλ δηλ Δρ καθ κκ Λεωφ οδ πρβλ",
        "αρ δισ εκ εκατ κ.ά κ.λπ κλπ κτλ μ.μ μ.Χ π.μ π.Χ παρ σελ τηλ",
        marks=";\u037e",
    ),
    "es": Conventions(
        "aprox Arq Av Avda cf Dña Dra EE ej Excmo Gral Ing Lic Sres Srta Sta Sto",
        """a.C a.m art cap Cía d.C dpto EE.UU etc fig No núm p.m pág págs pp S.A tel Ud Uds UU
        vol""",
    ),
    "et": Conventions("dr hr nn nt pr prof sh st vrd vt", "jm jne jt lk mln nr tel", _DATE),
    "fi": Conventions(
        "ao em esim huom ko ks ml mm nk ns prof tri ts vrt",
        "jne klo milj mrd nro puh tms ym",
        _DATE,
    ),
    "fr": Conventions(
        "apr av bd cf env Me Mgr Mlle MM Pr resp Ste",
        "art avr chap déc éd etc ex févr fig janv J.-C juil nov oct pp sept tél vol a y",
        r"(?<=(?<!\b(?:av|apr?|avant|après)\.?\s)J\.-C\.)",  # Initials, and not the era.
    ),
    "hi": Conventions("डॉ प्रो श्री पं स्व"),
    "hu": Conventions(
        "dr ld id ifj ill kb özv pl prof Szt ún vö",
        "Bt évf Kft krt old Rt stb sz tel Zrt ő",
        rf"{_DATE}|(?<=\b[IVX]{{1,6}}\.)|(?<=\b[12]\d{{3}}\.)\s\d\d?\.",
    ),
    "it": Conventions(
        "arch avv ca cav cfr dott dr egr es gen geom ing mons on prof rag sen sig sigg",
        "a.C art artt cap d.C ecc fig nr pag pagg pp S.p.A tab tel vol è",
    ),
    "ja": Conventions(
        runs_on=r"[」』）)”](?:と(?!ころ|ても|にかく|もかく|き)|って|など|[のがをにで](?!も))"
    ),
    "ko": Conventions(
        runs_on=r"(?<=\d\.)|[\"'”’」』)](?:\p{Hangul}|\s(?:이?라[고며는]|하[고며는]\s))"
    ),
    "lt": Conventions("doc dr gerb prof pvz šv žr", "kt mln mlrd Nr psl str t.t tūkst"),
    "lv": Conventions("piem prof sk Sv", "gs lpp milj Nr u.c utt", _DATE),
    "nb": _NORWEGIAN,
    "nl": Conventions(
        "bijv bv ca dhr dr drs ds evt excl incl ing ir jhr mevr mr mw nl prof resp vgl zgn",
        "afb art blz B.V e.d enz etc fig hfst jl nr N.V pag tel u",
    ),
    "nn": _NORWEGIAN,
    "no": _NORWEGIAN,
    "pl": Conventions(
        "abp al bp dr ds gen hab inż ks mgr np pl płk por prof pt red św tj tzn tzw ul wg woj zob",
        "art godz im itd itp min mln mld nr ok pkt poz proc rys str tab tel tys ust zł",
        _DATE,
    ),
    "pt": Conventions(
        "aprox Av cf Dra Eng ex Exma Exmo Pe Profa Srs Srta Sta Sto",
        "a.C art cap d.C etc fig Ltda núm pág págs pp S.A séc tel vol é",
    ),
    "ro": Conventions(
        "bd cca dl dna dr dvs ex ing jud prof Sf str", "alin art etc nr pag sec tel a e"
    ),
    "ru": Conventions(
        "акад англ ген гл доц лат напр пер пл пос просп проф св ср тов ул",
        "вв гг др им кв коп млн млрд н.э обл пр рис руб см ст стр т.д т.п табл тел тыс я",
    ),
    "sk": Conventions(
        "Bc cca doc dr gen Ing JUDr Mgr MUDr nám napr PhDr príp prof resp RNDr sv tj tzn tzv ul",
        "atď čl hod kap mil min mld obr ods písm pod s.r.o a.s str tab tel tis",
        _DATE,
    ),
    "sl": Conventions("doc dr gl mag npr oz prof sv tj ul", "čl ga ipd itd str št tel", _DATE),
    "sv": Conventions(
        "ang ca dr dvs ev exkl inkl jfr kl pga prof resp",
        "avd etc fig kap kr m.m m.fl milj nr osv sid tel i å ö",
    ),
    "tr": Conventions(
        "Alb Av bkz Bul Cad Doç Gen Hz Mah Op Org Öğr örn Sn Sok Uzm Yrd",
        "A.Ş Ltd No Şti Tel vb vd yy o",
        rf"(?<={_ORDINAL})",  # A sentence ends in its verb, and seldom in a number.
    ),
    "uk": Conventions(
        "акад англ бул вул див доц ім напр пл пров просп проф св",
        "грн ін кв млн млрд обл рис рр ст стор т.д т.п табл тел тис я є",
    ),
    "zh": Conventions(),
    **dict.fromkeys(["bs", "hr"], _BOSNIAN_CROATIAN),
}

_LAST_WORD = pattern(r"(?r)[\w.]*+")
_DOTTED = pattern(r"(?:\p{L}{1,3}\.)++\p{L}{1,3}|.*\.")  # As in z.B. and in an ellipsis.


def ends_in_abbreviation(text: str, language: str) -> bool:
    """Tells whether a full stop after this text would belong to its last word."""
    last = _LAST_WORD.match(text)
    word = last[0] if last else ""
    if _DOTTED.fullmatch(word):
        return True
    if len(word) == 1:  # Alone it may be anything, as in Plan B, but not in z. B.
        return text[:-1].rstrip().endswith(".")
    conventions = CONVENTIONS.get(language, Conventions())
    return word in f"{EVERYWHERE} {conventions.leading} {conventions.trailing}".split()
