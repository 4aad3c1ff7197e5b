"""Text in many scripts, with a vocabulary of bytes and a stand-in for the model.

The sentences are model-written.
"""

# ruff: noqa: RUF001

import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lenbeam import Flag
from lenbeam.options import Input
from lenbeam.pieces import spans_of
from lenbeam.text.edge_marks import mend_edges
from lenbeam.text.inline import grammar, scanning
from lenbeam.text.readable import Reader
from lenbeam.translate.cutting import cut
from tests.support.networks.models import SENTENCES
from tests.support.playback import Playback, train_pieces, verbatim_pieces

# Each has {} where a span goes, with no space wherever the script allows that.
FRAMES = {
    "zh": ["请把{}参数设置为零。", "详情请见{}，然后再试。", "他说：{}。"],
    "ja": ["サーバー{}を開いてください。", "ここで{}、それから保存します。"],
    "ko": ["{}님이 왔습니다.", "먼저 {}에서 확인하세요."],
    "th": ["กรุณาเปิด{}แล้วลองอีกครั้ง"],
    "km": ["សូមបើក{}ឥឡូវនេះ។"],
    "my": ["ကျေးဇူးပြု၍{}ကိုဖွင့်ပါ။"],
    "am": ["እባክዎ የ{}ን ገጽ ይክፈቱ።"],
    "he": ["פתחו את ה-{} עכשיו.", "שלחו את זה ל{} היום."],
    "ar": ["افتح الملف و{}، ثم احفظ.", "هل رأيت {}؟"],
    "fa": ["می\u200cتوانید {}\u200cها را ببینید."],
    "hi": ["कृपया {}को खोलें।", "यह है {}।"],
    "bn": ["অনুগ্রহ করে {}-এ যান।", "আপনার {}টি খুলুন।"],
    "ta": ["இதை {}க்கு அனுப்பவும்."],
    "ml": ["അവന്\u200d {}ൽ എത്തി."],
    "el": ["Άνοιξε το «{}» τώρα."],
    "ru": ["Откройте «{}» и сохраните."],
    "vi": ["Hãy mở {} ngay bây giờ."],
    "es": ["¿Llegó 1º con {} a 20 °C por 5 ₹?"],
}
WORDS = [
    *("%s", "%1$s", "%d", "%1", "%(name)s", "{name}", "{0}", "{{ user }}", "$HOME", "${HOME}"),
    *("https://example.com/docs", "https://example.com/a_(b)?x=1", "www.example.org"),
    *("first.last@example.com", "example.com/help", "/usr/bin/env", "C:\\temp\\log.txt"),
    *("max_length", "`ls -l`", "<kbd>Ctrl</kbd>", "[[page]]", "settings.ini", "maxLength"),
    *("CHAIR-RED-01", "#ff0000", "print()", "mode=fast", "src/main.c", "__name__", "<%= a %>"),
    *("java.util.List", "HTMLElement", "SKU12345", "YYYY-MM-DD", "[a/b]", ":doc:`install`"),
]
DIGITS = "0123456789", "۰۱۲۳۴۵۶۷۸۹", "٠١٢٣٤٥٦٧٨٩", "০১২৩৪৫৬৭৮৯", "०१२३४५६७८९", "๐๑๒๓๔๕๖๗๘๙"
LETTERS = "X", "x", "X ", "X-", "Х", "Χ", "Ｘ", "ایکس ", "एक्स", "এক্স ", "엑스", "เอ็กซ์"
READS_ALL = Reader(lambda text: True)

frames = st.sampled_from([(code, frame) for code in FRAMES for frame in FRAMES[code]])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Gives the stand-in for a pair. It has pieces for English alone, and bytes for the rest."""
    rules = tmp_path_factory.mktemp("normaliser") / "rules.tsv"
    rules.write_text("200C\t20\n200D\t20\n")  # Mozilla's reads the joiners as spaces.
    source_pieces = train_pieces(SENTENCES, 400, normalization_rule_tsv=str(rules))
    pieces = source_pieces, verbatim_pieces(SENTENCES, 400)
    made = {}

    def for_pair(source, target):
        if (source, target) not in made:
            made[source, target] = Playback(source, target, *pieces)
        return made[source, target]

    return for_pair


def seen(playback, text):
    sentences = cut(playback.plan().route().last, Input(text)).sentences
    return " | ".join(sentence.shown for sentence in sentences)


def spans(text, reader=READS_ALL):
    return [span.text for span in spans_of(scanning.protect((text,), grammar.PLAIN_TEXT, reader))]


def test_each_kind_of_span_ends_where_the_script_changes():
    wrong = []
    for frame in [frame for own in FRAMES.values() for frame in own]:
        for word in WORDS:
            found = spans(frame.format(word), Reader(lambda text: True, "es"))
            if found != [word]:
                wrong.append((frame, word, found))
    assert wrong == []


@settings(max_examples=150)
@given(frames, st.sampled_from(WORDS), st.sampled_from(["{}", "<b>{}</b>", "{}😀"]))
def test_the_model_reads_all_but_the_span(model, frame, word, around):
    language, sentence = frame
    text = sentence.format(around.format(word))
    shown = seen(model(language, "en"), text)
    wanted = unicodedata.normalize("NFKC", sentence.format("25" if word == "%d" else "X1"))
    assert re.sub('[ "]', "", unicodedata.normalize("NFKC", shown)) == re.sub("[ «»]", "", wanted)


@settings(max_examples=100)
@given(frames, st.sampled_from(WORDS), st.sampled_from(DIGITS), st.sampled_from(LETTERS))
def test_a_sentinel_is_found_in_any_digits_and_letters(model, frame, word, digits, letter):
    language, sentence = frame

    def write(read):
        sentinel = re.search(r"X?\d+", read)[0].replace("X", letter)
        return sentence.format(sentinel.translate(str.maketrans(DIGITS[0], digits)))

    found = model("en", language).translate(f"Please open the {word} now.", write)
    assert (found.text, found.flags) == (sentence.format(word), set())


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("请见https://zh.wikipedia.org/wiki/北京。", ["https://zh.wikipedia.org/wiki/北京"]),
        ("请访问https://example.com/了解详情。", ["https://example.com/"]),
        ("打开https://a.org/文档/首页.html即可", ["https://a.org/文档/首页.html"]),
        ("搜索https://a.org/?q=天气，谢谢", ["https://a.org/?q=天气"]),
        ("见 https://a.org/文档 一页", ["https://a.org/文档"]),
        ("자세한 내용은 https://a.org/에서 보세요", ["https://a.org/"]),
        ("См. https://пример.рф/вики/Москва, там.", ["https://пример.рф/вики/Москва"]),
        ("打开C:\\用户\\文档\\a.txt文件。", ["C:\\用户\\文档\\a.txt"]),
        ("将/usr/bin复制到/home/用户/app", ["/usr/bin", "/home/用户/app"]),
        ("Задайте имя_файла для иван@пример.рф.", ["имя_файла", "иван@пример.рф"]),
        ("Setze größe_max für josé@example.com.", ["größe_max", "josé@example.com"]),
        ("使用--help查看:name的值", ["--help", ":name"]),
        ("你好{名字}、{姓氏}。", ["{名字}", "{姓氏}"]),
        ("这是**重点**和<名字>小明</名字>", ["**", "**", "<名字>", "</名字>"]),
        ("把debug: true改成false即可", ["debug: true", "false"]),
        ("영화 <기생충>을 봤다", []),
        ("选择男/女/其他，这个_很重要[是/否]", []),
        ("Это и/или/либо так", []),
    ],
)
def test_a_span_may_hold_another_script(text, wanted):
    assert spans(text) == wanted


@pytest.mark.parametrize(
    ("text", "lacking", "shown"),
    [
        ("می\u200cرود\u200f", "\u200c\u200f", "میرود"),
        ("שָׁלוֹם", "\u05b8\u05c1\u05b9", "שלום"),
        ("كِتَـاب", "\u0650\u064e\u0640", "كتاب"),
        ("за\u0301мок", "\u0301", "замок"),
        ("5㎞", "", "5㎞"),
        ("5㎡", "", None),
        ("20ºC", "", None),
    ],
)
def test_a_word_is_shown_without_the_marks_that_a_vocabulary_lacks(text, lacking, shown):
    assert Reader(set(lacking).isdisjoint, "en").plain(text) == shown


def test_a_name_that_the_model_cannot_read_leaves_it_the_ending(model):
    assert seen(model("ko", "en"), "Анна는 <b>5</b>개를 샀다.") == "X1는 5개를 샀다."


def test_a_sentinel_is_none_of_the_sources_own_numbers(model):
    assert seen(model("fa", "en"), "از ۲۵ پرونده %d تا ماند.") == "از ۲۵ پرونده 26 تا ماند."
    assert seen(model("en", "fa"), "Take X-1 and {name} there.") == "Take X-1 and X2 there."


def test_a_lost_span_gains_no_spaces_in_chinese(model):
    found = model("en", "zh").translate("Please open {name} now.", lambda read: "请现在打开文件。")
    assert found.flags == {Flag.SPAN_GUESSED}
    assert found.text.replace("{name}", "") == "请现在打开文件。"


@pytest.mark.parametrize(
    ("pair", "text", "written", "wanted"),
    [
        ("en-zh", "Come in. Sit down.", "请坐。", "请坐。请坐。"),
        ("en-zh", "Is it? Or not?", "是吗?", "是吗?是吗?"),
        ("en-ja", "<b>Come in.</b> <i>Sit down.</i>", "どうぞ。", "<b>どうぞ。</b><i>どうぞ。</i>"),
        ("en-zh", "Come in.\nSit down.", "请坐。", "请坐。\n请坐。"),
        ("en-th", "Come in. Sit down.", "เชิญนั่ง", "เชิญนั่ง เชิญนั่ง"),
        ("en-de", "It is old.So is that.", "Es ist alt.", "Es ist alt.Es ist alt."),
        ("zh-en", "请进。请坐。", "Sit down.", "Sit down. Sit down."),
        ("zh-en", "他说：“请进。”请坐。", "Sit down.", "Sit down. Sit down."),
        ("zh-en", "你好吗?请坐。", "Sit down.", "Sit down. Sit down."),
        ("zh-en", "<b>请进。</b><i>请坐。</i>", "Sit.", "<b>Sit.</b> <i>Sit.</i>"),
        ("zh-en", "请进。😀请坐。", "Sit down.", "Sit down.😀 Sit down."),
        ("zh-en", "请进。\\n请坐。", "Sit down.", "Sit down.\\nSit down."),
        ("zh-ko", "请进。请坐。", "앉으세요", "앉으세요 앉으세요"),
        ("ja-en", "本当？\u3000どうぞ。", "Sit down.", "Sit down. Sit down."),
        ("hi-en", "आइए। । बैठिए। ।", "Sit down.", "Sit down. Sit down."),
        ("hi-en", "आइए।बैठिए।", "Sit down.", "Sit down. Sit down."),
    ],
)
def test_the_target_decides_the_space_between_sentences(model, pair, text, written, wanted):
    playback = model(*pair.split("-"))
    found = playback.translate(text, lambda read: written, alignment=True)
    assert found.text == wanted
    assert all(found.text[start:end].strip() for _, (start, end) in found.alignment)
    assert playback.translate(text, lambda read: written, format="html").text == wanted


@pytest.mark.parametrize(
    ("pair", "text", "written", "loops"),
    [
        ("en-zh", "The airport was closed for the whole day.", "机场关闭了关闭了关闭了。", True),
        ("en-ja", "The airport was closed for the whole day.", "空港ののののののの。", True),
        ("en-th", "The airport was closed for the whole day.", "สนามบินปิดแล้วปิดแล้วปิดแล้ว", True),
        ("en-zh", "Hahaha, that is very funny.", "哈哈哈哈，真好笑。", False),
        ("en-zh", "Come on, come on, come on!", "加油加油加油！", False),
        ("zh-en", "不不不，我不去。", "No, no, no, I am not going.", False),
        ("en-kn", "The house is small.", "ಮನೆ ತುಂಬಾ ಚಿಕ್ಕದಾಗಿದೆ.", False),
    ],
)
def test_a_loop_is_found_in_any_script(model, pair, text, written, loops):
    found = model(*pair.split("-")).translate(text, lambda read: written)
    assert found.flags == ({Flag.LOOP} if loops else set())


def test_an_ampersand_replaces_no_letter_of_another_script(model):
    found = model("en", "zh").translate("Arts & Sciences", lambda read: "艺术与科学")
    assert found.text == "艺术与科学"


@pytest.mark.parametrize(
    ("source", "written", "finished"),
    [
        ("Error:", "错误。", "错误："),
        ("Error:", "त्रुटि।", "त्रुटि:"),
        ("It is closed;", "Είναι κλειστό.", "Είναι κλειστό."),
        ("It is Anna;", "Είναι η Anna.", "Είναι η Anna."),
        ("घर छोटा है |", "The house is small.", "The house is small."),
        ('"It is late."', "「もう遅い。", "「もう遅い。」"),
    ],
)
def test_the_marks_at_the_end_are_the_targets_own(source, written, finished):
    assert mend_edges(source, written, "") == finished
