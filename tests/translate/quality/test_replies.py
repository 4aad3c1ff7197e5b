import pytest

from lenbeam.translate.quality.replies import is_reply


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("¿Cuál es la capital de Francia?", "The capital of France is Paris."),
        ("你叫什么名字\uff1f", "My name is Tom."),
        ('"Who are you?"', "Ich bin ein Sprachmodell."),
        ("La casa es pequeña.", "English: The house is small."),
        ("It's late.", "Hier ist die Übersetzung: Es ist spät."),
        ("It is late.", "译文\uff1a很晚了。"),
    ],
)
def test_an_answer_or_a_preface_is_a_reply(source, text):
    assert is_reply(source, text)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Where is it?", "Wo ist es?"),
        ("Where is it?", "Πού είναι;"),
        ("Where is it?", "どこですか。"),
        ("Where is it?", "أين هو؟"),
        ('He said "no".', "Er sagte: „Nein.“"),
        ("Note: it is late.", "Hinweis: Es ist spät."),
        ("We meet at half past ten.", "Wir treffen uns um 10:30 Uhr."),
        ("Name", "Name:"),
    ],
)
def test_a_translation_is_none(source, text):
    assert not is_reply(source, text)
