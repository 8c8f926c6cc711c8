"""The forms in which people put secrets on a command line, the kernel's included.

Every repeat in these patterns is bounded or cannot be retried, so time is linear in the text.
"""

import re
from collections.abc import Iterator, Sequence

Span = tuple[int, int]

# Secrets that are known by their own shape or their surroundings. The group is the secret.
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"://[^\s/:]{0,128}+:(?!\d{1,5}[/?,])((?:(?!://)\S){1,2048})@",
        r"https?://([\w-]{20,256}+):?@",
        r"(?<![\w.-])[\w.-]{1,64}+:(?!//)(\S{1,128})@(?:tcp|unix)\(",  # Go's MySQL driver
        r"jdbc:oracle:\w{1,8}:\w{1,64}/([^\s@]{1,128}+)@",
        r"(?<=[=:])iscsi:[^\s:@]{1,256}+:(\S{1,256})@",  # dracut's root= and netroot=
        r"\bcrypt \S{1,64}+ ([0-9a-fA-F]{32,}+)",  # a dm-crypt table, as in dm-mod.create=
        r"hooks\.slack\.com/services/([\w/]++)",
        r"discord(?:app)?\.com/api/webhooks/([\w/-]++)",
        r"-----BEGIN [A-Z ]{0,16}PRIVATE KEY-----([^-]++)",
        r"\bBearer ([\w.~+/=-]{16,}+)",
        r"(?<![\w-])((?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|[sr]k_(?:live|test)_"
        r"|sk-|pypi-|dckr_pat_|tskey-|hv[sb]\.|ya29\.|AIza|SG\.|dop_v1_)"
        r"(?=[\w.-]{0,64}[A-Z0-9])[\w.-]{16,}+)",
        r"(?<![\w-])((?:hf|npm)_[A-Za-z0-9]{30,}+|A[KS]IA[A-Z0-9]{16}\b)",
        r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)",  # a JSON web token
    )
]
_JSON_MEMBER = re.compile(r"""(["'])([\w.-]{1,64}+)\1 ?: ?(["'])((?:(?!\3)[^\\]|\\.)*)""")

_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_NAME = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|secret|token|credentials?|creds|authorization|bearer"
    r"|(?:^|_|ssh|pg|db|require|store|key|root|user|admin|cifs)(?:pass|pw|pwd)|^pass(?:in|out)"
    r"|(?:^|_|master|cli)auth|(?:^|_)(?:psk|cookie|jwt)|_pat"
    r"|(?:api|app|access|secret|private|account|licen[cs]e|auth|encryption|master|signing"
    r"|session|shared|subscription|wep|wpa)_?key)(?:_(?:in|again|crypted|hash|base|b|value|binary))?$"
)
_ABOUT_A_SECRET = re.compile(
    r"(?:^|_)(?:no|ask|skip|use|enable|disable|max|min|num|per|eos|bos|pad|unk|stop|first|second"
    r"|single|multi|two)_(?:[a-z]+_)?[a-z]+$"
)
_KEY_VARIABLE = re.compile(r"[A-Z0-9_]+(?<!SORT)(?<!CACHE)(?<!PRIMARY)(?<!PUBLIC)_KEY")
_QUERY_NAMES = ("key", "sig", "signature", "x-amz-signature", "x-goog-signature")
_NO_SECRET = re.compile(r"(?i:true|false|yes|no|on|off|none)|\d|\$\{?[A-Z_]+\}?|\{\w+\}")

_ASSIGNMENT = re.compile(r"(?<![\w./-])([\w./-]++)=")
_NEXT_ASSIGNMENT = {mark: re.compile(rf"(?<!{mark}){mark}(?:[\w .-]{{1,64}}=|$)") for mark in ",;&"}
_CREDENTIAL = re.compile(r"(?i)set[_-]?credential(?:[_-]?(?:binary|encrypted))?$")
_HEADER = re.compile(
    r"(?:-H|--headers?=)?([A-Za-z][\w-]{0,64}+):(?!:) *+(?:(?:Basic|Bearer|Digest|[Tt]oken) ++)?"
)
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_ANOTHER_OPTION = re.compile(r"-[A-Za-z]?|--(?:[a-z][a-z-]*+(?:=.*)?)?")
_BEFORE_A_SECRET = re.compile(
    r"requirepass|masterauth|aws_secret_access_key|aws_session_token|AUTH|PASSWORD"
    r"|(?i:identified by|(?:with|encrypted) password|authorization: (?:basic|bearer|token))"
)
_READS_A_SECRET = re.compile(r"--password-stdin|--with-token|chpasswd|cryptsetup|kinit|sudo -S")
_TAKES_A_SCRIPT = re.compile(
    r"-[a-z]?c|--(?:prepare|server|ready|background|command|build|setup|cleanup|conclude|mode)"
)

# For each program, what comes before a secret in its arguments. A space stands for the gap between
# two words, and the secret is the rest of the word.
_USER = r"[^: ]*:"
_PROGRAMS = {
    r"mysql\w*|mariadb[\w-]*|mydumper|7z[ar]?|rar|unrar": r"-p",
    r"(?:redis|valkey|keydb)-(?:cli|benchmark)|memtier_benchmark": r"-a ?|--authenticate[ =]|auth ",
    r"curl": rf"(?:-[fikLsSv]*[uU] ?|--(?:proxy-)?user[ =])(?:{_USER}(?=.))?|-b ?(?=[^=]*=)",
    r"ab": rf"-[AP] ?{_USER}|-C ?[^=]*=",
    r"hey|oha|https?|xh": rf"-a ?{_USER}",
    r"etcdctl": rf"--user[ =]{_USER}",
    r"sshpass|mongo\w*|cqlsh|login|rabbitmqadmin|cassandra-stress": r"-p ?(?! ?\d+:\d+$)",
    r"sqlcmd|bcp|ipmitool|mosquitto_[ps]ub|zip|unzip": r"-P ?",
    r"racadm|ilorest|redfishtool|ipmipower|ipmi-chassis|fence_\w+": r"-p ?",
    r"ldap[a-z]+": r"-w ?",
    r"smbclient|rpcclient|smbget": r"(?:-U ?|--user[ =])[^%]*%",
    r"openssl": r"-[kK] |-hmac ",
    r"snmp[a-z]+": r"-[cAX] ?",
    r"sqlplus|rman|expdp|impdp": r"\w+/",
}
_PROGRAM = re.compile("|".join(f"({names})" for names in _PROGRAMS))
_LEADS = [re.compile(lead) for lead in _PROGRAMS.values()]
_OPTION_ALONE = re.compile(r"[A-Za-z-]+")
_BEFORE_A_PROGRAM = re.compile(r"[/;&|(`=]")


def in_text(text: str) -> Iterator[Span]:
    """The secrets that can be told without knowing where words end."""
    for shape in _SHAPES:
        yield from (found.span(1) for found in shape.finditer(text))
    for member in _JSON_MEMBER.finditer(text):
        if is_secret(member[2], member[4]):
            yield member.span(4)


def in_words(words: Sequence[str]) -> Iterator[tuple[int, Span]]:
    """The secrets that a name, an option or a program gives away, each with its word's number."""
    leads: set[re.Pattern[str]] = set()
    echoing = False
    echoed: int | None = None  # the word that the command before this one wrote into the pipe
    for number, word in enumerate(words):
        before = words[number - 1] if number else ""
        if word in (";", "|"):
            leads, echoing, echoed = set(), False, number - 1 if echoing and word == "|" else None
            continue
        starts = [*_after_options(leads, before, word)]
        if _follows_its_name(words[max(number - 2, 0) : number], word):
            starts.append(word.find(":") + 1 if _CREDENTIAL.search(before) else 0)
        if not _TAKES_A_SCRIPT.fullmatch(before) and not _is_joined_script(word):
            starts += _after_header(before, word)
            yield from ((number, span) for span in _assigned(word))
        yield from ((number, (start, len(word))) for start in starts)
        if echoed is not None and any(map(_READS_A_SECRET.fullmatch, (word, f"{before} {word}"))):
            yield echoed, (0, len(words[echoed]))
            echoed = None
        program = _BEFORE_A_PROGRAM.split(word)[-1]
        echoing |= program in ("echo", "printf")
        if program == "ssh":  # its -p is not that of sshpass
            leads = set()
        elif known := _PROGRAM.fullmatch(program):
            leads.add(_LEADS[(known.lastindex or 0) - 1])


def is_secret(name: str, value: str) -> bool:
    """Whether a setting of this name and value holds a secret."""
    if _NO_SECRET.fullmatch(value) or (name == "PWD" and value.startswith("/")):
        return False
    name = name[-64:]
    plain = "_".join(_NAME_PART.findall(name)).lower()
    named = _SECRET_NAME.search(plain) or _KEY_VARIABLE.fullmatch(name)
    about_a_file = plain.endswith(("key", "credentials")) and value.startswith(("./", "~/"))
    return bool(named) and not about_a_file and not _ABOUT_A_SECRET.search(plain)


def _is_joined_script(word: str) -> bool:
    option, equals, _ = word.partition("=")
    return bool(equals and " " in word and _TAKES_A_SCRIPT.fullmatch(option))


def _follows_its_name(before: Sequence[str], word: str) -> bool:
    if not before or _ANOTHER_OPTION.fullmatch(word):
        return False
    if _OPTION.fullmatch(before[-1]):
        return is_secret(before[-1], word)
    return any(map(_BEFORE_A_SECRET.fullmatch, (before[-1], " ".join(before))))


def _after_options(leads: set[re.Pattern[str]], before: str, word: str) -> Iterator[int]:
    for lead in leads:
        if joined := lead.match(word):
            yield joined.end()
        apart = _OPTION_ALONE.fullmatch(before) and lead.match(f"{before} {word}")
        if apart and apart.end() > len(before):
            yield apart.end() - len(before) - 1


def _after_header(before: str, word: str) -> Iterator[int]:
    if header := _HEADER.match(word):
        name = header[1]
        stated = before in ("-H", "--header") or word.startswith("-")
        usual = name.lower() in ("authorization", "cookie") or name.lower().startswith("x-")
        if (stated or usual) and is_secret(name, word[header.end() :]):
            yield header.end()


def _assigned(word: str) -> Iterator[Span]:
    """NAME=value, alone or in a query, a connection string or a list of mount options."""
    position = 0
    while found := _ASSIGNMENT.search(word, position):
        name, position = found[1], found.end()
        mark = word[found.start() - 1 : found.start()].replace("?", "&")
        if mark.isspace():  # it is a word of the text inside these quotes
            continue
        in_query = mark == "&" and name.lower() in _QUERY_NAMES
        if not in_query and not is_secret(name, word[position : position + 64]):
            continue
        following = (
            _NEXT_ASSIGNMENT[mark].search(word, position) if mark in _NEXT_ASSIGNMENT else None
        )
        end = following.start() if following else len(word)
        if _CREDENTIAL.search(name):
            position = max(position, word.find(":", position, end) + 1)
        if not _NO_SECRET.fullmatch(word, position, end):
            yield position, end
        position = end
