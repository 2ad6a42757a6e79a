"""The built-in tables are not validated at run time, so they are here."""

from collections import defaultdict

from neckline.anatomy.names_data import built_in, words_in
from neckline.anatomy.names_phrases import phrases
from neckline.anatomy.names_standard import paired_stems, standard_name, standard_names
from neckline.anatomy.names_vocabulary import listed_words, marker_words, warning_words


def contradictions(pairs):
    values = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    return {key: found for key, found in values.items() if len(found) > 1}


def test_a_word_has_one_meaning_in_all_languages():
    tables = [*built_in("names_words").values(), built_in("names_markers")["sides"]]
    pairs = [(word, meaning) for table in tables for meaning, words in table.items() for word in words_in(words)]
    assert contradictions(pairs) == {}


def test_no_anatomical_word_is_also_a_marker():
    assert listed_words().keys() & {*warning_words(), *marker_words("fillers"), *marker_words("links")} == set()


def test_a_phrase_names_one_structure():
    assert contradictions(phrases()) == {}


def test_every_phrase_leads_to_a_standard_name():
    assert {stem for _, stem in phrases()} <= standard_names() | paired_stems()


def test_every_meaning_is_used_by_a_structure():
    used = {term for phrase, _ in phrases() for term in phrase} | {"left", "right"}
    assert {term for word in listed_words().values() for term in word.terms} - used == set()


def test_no_standard_name_hides_another():
    assert [name for name in standard_names() if standard_name(name) != name] == []
