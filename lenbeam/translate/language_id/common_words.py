"""Notices a text in the wrong language by its articles, pronouns and conjunctions.

Every call does this, so it takes a few microseconds and no detector, which would take most of a
second to load. It gives an answer only where that is plain. A text in another script is not its
concern: the model's own letters tell that. bench/quality/test_wrong_language.py measures it.
"""

import functools

SAMPLE_CHARACTERS = 20_000
FEWEST_WORDS = 2  # Different ones, which the source language lacks.
LEAST_SHARE = 0.2  # Of all the words.
LEAST_LEAD = 4  # How many times as many there must be as of the source language's own.

# A list has the language's commonest words, and also those of its words that are common in another.
_WORDS = {
    "cs": """a aby ale ani bude by byl byla bylo byly co do i jak jako je jeho jen jsem jsou k
        kde když která které který má mezi na nad nebo nelze není o od po pod podle pro před při s
        se si tak také ten tento to u už v ve z za ze že""",
    "da": """af alle at blev bliver da de dem den denne der det dette du efter eller en end er et
        for fra han har hun hvad hvis hvor i ikke jeg kan kun kunne man med men mig når og også om
        op over på sig sin skal som så til ud under var ved vi vil være""",
    "de": """aber alle als also am an auch auf aus bei bin bis da das dass dem den der des die
        diese dieser du durch ein eine einem einen einer er es für haben hat hier ich ihr ihre im in
        ist kann kein keine man mit nach nicht noch nur oder sehr sein sich sie sind so um und uns
        vom von vor war was wenn werden wie wir wird wo wurde zu zum zur über""",
    "en": """a about after all also am an and any are as at be been but by can could did die do
        does door for from had has hat have he her his how i if in into is it its me men more my no
        not of on one only or our out over per she so some than that the their them there these they
        this to under up us van via war was we were what when which who will with would you your""",
    "es": """a al como con cuando de del desde donde el ella en entre era es esta este esto está
        están fue ha han hay la las le les lo los me mi muy más no nos o para pero por porque puede
        que qué se ser si sin sobre son su sus también te tiene todo tu un una y ya yo""",
    "fi": """ei eivät että he hän ja jo joka jos jotka kanssa kuin kun me mikä minä mitä mukaan
        mutta myös ne niin nyt ole olen oli olla on ovat se sen siitä sitä tai te tämä tämän vain
        voi""",
    "fr": """a au aux avec avez avons c'est ce ces cette comme d'un d'une dans de des du elle en est
        et il ils j'ai je la le les leur ma mais me mon n'a n'est ne nous on ont ou où par pas peut
        plus pour qu'il que qui sa se ses si son sont suis sur très tu un une votre vous y à été
        être""",
    "hu": """a akkor aki amely az azt be csak de egy el ez ezt fel ha hogy is ki kell le lehet meg
        mert mint már még nagyon ne nem nincs szerint után vagy van volt és""",
    "id": """ada adalah akan anda atau bahwa dalam dan dapat dari dengan di ia ini itu juga kami
        karena ke mereka oleh pada saya sebagai sudah telah tidak untuk yang""",
    "it": """a ai al alla anche che ci come con da dal dei del della delle di e era essere gli ha
        hanno ho i il in io la le lo ma mi molto ne nel nella no non o per perché più può questa
        questo se si sia sono su sua sul suo tra tu un una è""",
    "nb": """alle at av ble blir da de dem den denne der det dette du eller en enn er et etter for
        fra han har hun hva hvis hvor i ikke jeg kan kunne man med meg men når og også om opp over
        på seg sin skal som så til under ut var ved vi vil være å""",
    "nl": """aan al als bij dan dat de den der deze die dit door een en er geen heb hebben heeft het
        hier hij ik in is je kan maar me men met na naar niet nog of om ook op over per te tot u uit
        van voor was wat we werd wij worden wordt ze zich zijn""",
    "pl": """a aby ale być był była było co czy dla do i jak jako jego jest już która które który ma
        mi może można na nie o od oraz po pod przez przy się są tak te tego ten to tylko tym u w z
        za ze że lub""",
    "pt": """a ao aos as até com como da das de do dos e ela ele em entre era esta este está eu foi
        isso já mais mas me muito na nas no nos não o os ou para pela pelo pode por porque que se
        sem ser seu sobre sua são também te tem todo um uma você à é""",
    "ro": """a acest această ai al am ar are au ca care ce cel cu că dacă dar de din după e ea el
        este eu fi fost la le mai ne nu o pe pentru poate prin sa sau se si sunt să te un unei unui
        în și şi""",
    "sv": """alla att av blev de dem den denna det detta du där efter eller en ett från för han har
        hon i inte jag kan kunde man med men mig när och också om på sig sin ska som så till under
        upp ut var vara vi vid än är över""",
    "tr": """ama ben bir bu da daha de değil en gibi her ile ise için kadar ki mi ne o olan olarak
        sonra var ve veya ya yok çok önce""",
}
COMMON_WORDS = {language: frozenset(words.split()) for language, words in _WORDS.items()}
# These alone prove nothing, as in Oscar de la Hoya.
_PARTICLES = "al da das de del della den der des di do dos du el la las le les los van von zu"
NAME_PARTICLES = frozenset(_PARTICLES.split())


def other_languages(text: str, source: str) -> tuple[str, ...]:
    """Returns the likeliest languages of a text that is plainly not in `source`, a short code."""
    own = COMMON_WORDS.get(source)
    if own is None:
        return ()
    words = text[:SAMPLE_CHARACTERS].replace("\u2019", "'").split()
    if words:  # Any other word with a capital may be a part of a name, as in Los Angeles.
        words[0] = words[0].lower()
    foreign = _foreign_words(source).intersection(words)
    if len(foreign) < FEWEST_WORDS:
        return ()

    counts = {code: len(common.intersection(words)) for code, common in COMMON_WORDS.items()}
    likeliest = tuple(code for code in counts if counts[code] == max(counts.values()))
    if source in likeliest:
        return ()
    other = COMMON_WORDS[likeliest[0]]
    evidence = other & foreign
    counter_evidence = own.intersection(words) - other
    if len(evidence) < max(FEWEST_WORDS, LEAST_LEAD * len(counter_evidence)):
        return ()
    if evidence <= NAME_PARTICLES:
        return ()
    if sum(word in other for word in words) < LEAST_SHARE * len(words):
        return ()
    return likeliest


@functools.cache
def _foreign_words(source: str) -> frozenset[str]:
    return frozenset().union(*COMMON_WORDS.values()) - COMMON_WORDS[source]
