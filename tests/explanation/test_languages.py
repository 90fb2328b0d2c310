import numpy as np
import pytest

from eigencut.data.texts.words import words_of
from eigencut.explanation.keywords import Vocabulary


def keywords(*texts):
    codes = np.arange(30 * len(texts)) % len(texts)
    return Vocabulary(texts * 30).keywords(codes, np.ones(len(codes)), np.zeros(len(texts), int))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Die Rechnung ist nicht da", "Ich habe mein Paket", ["rechnung"]),
        ("La cuenta es de los clientes", "El paquete que me envían", ["clientes", "cuenta"]),
        ("L'application est dans la panne", "Je veux mon colis", ["application", "panne"]),
        ("Где мои деньги, и что с ними", "Это не та посылка", ["деньги"]),
        ("यह भुगतान नहीं है", "पार्सल का पता", ["भुगतान"]),
        ("الفاتورة في البريد", "أين هو الطرد", ["البريد", "الفاتورة"]),
        ("สำรองของธนาคาร", "อากาศและพายุ", ["ธนาคาร", "สำรอง"]),
        ("我们的信用卡", "这个包裹", ["信用卡"]),
        ("パスワードの変更です", "荷物が届きません", ["パスワード", "変更"]),
        ("The war is why they die", "It was a parcel", ["die", "war"]),
    ],
)
def test_keywords_are_whole_words_and_no_filler(first, second, expected):
    found = keywords(first, second)[0]
    assert set(expected) <= set(found) and len(found) <= len(expected) + 1, found
    assert all(word in first.lower() for word in found)


def test_each_text_has_the_stop_words_of_its_own_language():
    german, english, _ = keywords(
        "Die Rechnung war nicht mit der Post", "They die in the war", "A parcel for me"
    )
    assert (german, english) == (["post", "rechnung"], ["die", "war"])


@pytest.mark.parametrize("word", ["தமிழ்நாடு", "বাংলাদেশ", "עִבְרִית", "می\u200cخواهم", "c++", "node.js"])
def test_marks_and_joiners_do_not_cut_a_word(word):
    assert words_of(f"{word}!") == [word, ""]


def test_a_phrase_in_a_script_without_spaces_has_none():
    assert keywords("บัตรเครดิต", "อากาศ")[0] == ["บัตรเครดิต"]
