"""Put numbered marks in the place of secrets: in a text, a command, or a whole result."""

import copy
import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple, TypeVar, cast

from kerntax.model.masking import forms
from kerntax.model.masking.shell import split_words

_Value = TypeVar("_Value")

_MARK = re.compile(r"MASKED\d+")
_DEEPEST_QUOTES = 6
_SHORTEST = 4  # no shorter text holds both a secret and what gives it away
_HOLDS_WORDS = re.compile(r"command|argument|argv|words")
_HOLDS_SETTINGS = ("parameters", "values")
_MAY_HOLD_WORDS = re.compile(r"[\s=:]")


class _Secret(NamedTuple):
    """`places` are those of its characters. The quotes between them are not among them."""

    value: str
    places: Sequence[int]


class Masker:
    """Masks one document. Equal secrets get equal marks, and no two secrets share one.

    So names that differ only in a secret stay apart, and a mark tells nothing of its secret.
    """

    def __init__(self) -> None:
        self._marks: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self._copies: dict[int, tuple[object, object]] = {}

    def text(self, text: str) -> str:
        """A shell command, a kernel's command line, or a name or sentence that may hold one."""
        if text not in self._texts:
            self._texts[text] = self._without(text, _in_text(text, 0))
        return self._texts[text]

    def words(self, words: Sequence[str]) -> list[str]:
        """A command's arguments, of which one may give away the next."""
        secrets: dict[int, list[_Secret]] = {}
        for number, span in forms.in_words(words):
            secrets.setdefault(number, []).append(_secret(words[number], span))
        return [
            self._without(word, [*secrets[number], *_in_text(word, 0)])
            if number in secrets
            else self.text(word)
            for number, word in enumerate(words)
        ]

    def whole(self, value: _Value) -> _Value:
        """`value` with every text in its dataclasses and collections masked, however deep.

        What holds no secret is not copied. Paths stay, since files are still read through them.
        """
        if isinstance(value, str):
            text = self.text(value)
            return value if text == value else cast(_Value, text)
        is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
        if not is_record and not isinstance(value, Mapping | tuple | list | set | frozenset):
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = value, value  # holding it keeps its id from being reused
            self._copies[id(value)] = value, (self._record if is_record else self._items)(value)
        return cast(_Value, self._copies[id(value)][1])

    def _named(self, name: object, value: Any) -> object:
        """A field's name tells a command's words from a list of names, which must stay as alone."""
        if name in _HOLDS_SETTINGS and isinstance(value, Mapping):
            settings = {key: self._setting(key, one) for key, one in value.items()}
            return value if _same(value.values(), settings.values()) else settings
        if not isinstance(value, tuple | list) or not _HOLDS_WORDS.search(str(name)):
            return self.whole(value)
        if all(isinstance(word, str) for word in value):
            after: list[Any] = self.words(value)
            return value if after == list(value) else type(value)(after)
        if hasattr(value, "_fields"):
            return self.whole(value)
        after = [self._named(name, item) for item in value]
        return value if _same(value, after) else type(value)(after)

    def _setting(self, name: object, value: object) -> object:
        """A suite's value, which its name may give away."""
        if isinstance(value, str | int) and forms.is_secret(str(name), str(value)):
            return self._without(str(value), [_secret(str(value), (0, len(str(value))))])
        return self.whole(value)

    def _record(self, record: Any) -> object:
        names = [field.name for field in dataclasses.fields(record)]
        before = {name: getattr(record, name) for name in names} | getattr(record, "__dict__", {})
        after = {name: self._named(name, value) for name, value in before.items()}
        if _same(before.values(), after.values()):
            return record
        result = copy.copy(record)
        for name, value in after.items():
            object.__setattr__(result, name, value)
        return result

    def _items(self, items: Any) -> object:
        if isinstance(items, Mapping):
            keys, values = [*map(self.whole, items)], [*starmap(self._named, items.items())]
            unchanged = _same(items, keys) and _same(items.values(), values)
            return items if unchanged else dict(zip(keys, values, strict=True))
        names = getattr(items, "_fields", [""] * len(items))
        after = [*starmap(self._named, zip(names, items, strict=True))]
        return items if _same(items, after) else getattr(items, "_make", type(items))(after)

    def _without(self, text: str, secrets: Iterable[_Secret]) -> str:
        real = [one for one in secrets if one.places and not _MARK.fullmatch(one.value)]
        if not real:
            return text
        characters, hidden = list(text), set[int]()
        for secret in sorted(real, key=lambda one: (one.places[0], -len(one.places))):
            if places := [place for place in secret.places if place not in hidden]:
                hidden.update(places)
                for place in places:
                    characters[place] = ""
                mark = self._marks.setdefault(secret.value, f"MASKED{len(self._marks) + 1}")
                characters[places[0]] = mark
        return "".join(characters)


def masked(value: _Value) -> _Value:
    """A text or a whole result, without its secrets."""
    return Masker().whole(value)


def safe_cut(text: str, length: int) -> str:
    """At most `length` characters of `text`, with no part of a secret that masking would miss.

    What gives a secret away may come after it, as the `@` of a URL does.
    """
    secrets = (one.places for one in _in_text(text, 0) if one.places)
    return text[: min([length, *(places[0] for places in secrets if places[-1] + 6 > length)])]


def _same(before: Iterable[object], after: Iterable[object]) -> bool:
    return all(one is other for one, other in zip(before, after, strict=True))


def _secret(text: str, span: forms.Span) -> _Secret:
    return _Secret(text[slice(*span)], range(*span))


def _in_text(text: str, depth: int) -> Iterator[_Secret]:
    if len(text) < _SHORTEST:
        return
    if depth > _DEEPEST_QUOTES:
        yield _secret(text, (0, len(text)))
        return
    yield from (_secret(text, span) for span in forms.in_text(text))
    if not _MAY_HOLD_WORDS.search(text):
        return
    words = list(split_words(text))
    texts = [word.text for word in words]
    found = [(number, _secret(texts[number], span)) for number, span in forms.in_words(texts)]
    for number, word in enumerate(words):
        if word.quoted:
            found += ((number, secret) for secret in _in_text(word.text, depth + 1))
    for number, secret in found:
        sources = words[number].places
        yield _Secret(secret.value, [place for own in secret.places for place in sources[own]])
