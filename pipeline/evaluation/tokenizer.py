"""pycocoevalcap's tokenisation (Stanford's PTB rules, lower case, no punctuation) without Java.

As there, the rule with the longest match wins, and a character that no rule knows, such as an
emoji, parts two words and is dropped. The result never holds a line break or `|||`, either of
which would corrupt METEOR's input. Unlike there, an accent counts the same however it is stored,
and no script of South or South-East Asia loses its vowel signs.
"""

import re
from functools import cache, lru_cache
from unicodedata import category, normalize

from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS

# Found by giving Stanford's tokenizer each character: the marks that count as letters, and the
# symbols that are tokens.
_MARKS = (
    "\u00ad\u02c2-\u036f\u0483-\u0487\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0615-\u061a"
    "\u064b-\u065e\u0670\u06d6-\u06ed"
) + "".join(c for c in map(chr, range(0x900, 0x1D00)) if category(c) in ("Mn", "Mc"))
_SYMBOLS = (
    "!-~\u00a1-\u00a9\u00ac\u00ae-\u00b4\u00b6-\u00b9\u00bc-\u00bf\u00d7\u00f7\u037e\u0387\u0589"
    "\u05be\u05c0\u05c3\u05c6\u05f3\u05f4\u0600-\u060c\u061b\u061e\u061f\u066a\u066d\u06d4\u0964"
    "\u0965\u0e3f\u0e4f\u2016\u2017\u201a\u201e-\u2023\u2030-\u2038\u203b\u203e-\u2042\u2044"
    "\u2070-\u208e\u20a0\u20a4\u20ac\u2100-\u214f\u2153-\u215e\u2190-\u2bff\u3001\u3002\u3012\u30fb"
    "\uff01-\uff65\uffe0\uffe1\uffe5\uffe6"
)
_TITLES = (
    "mr|mrs|ms|miss|drs?|profs?|sens?|reps?|lt|col|gen|govs?|adm|rev|maj|sgt|cpl|pvt|capt|ste?|ave"
    "|pres|lieut|hon|brig|co?mdr|supt|det|mt|ft|adj|adv|asst|assoc|ens|insp|mlle|mme|vs|alex|cie"
    "|dept|natl|intl|mfg|ph"
)
_SHORT_FORMS = (
    "jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|mon|tues?|wed|thu(?:rs)?|fri|ala|ariz|calif|colo"
    "|conn|fla|ga|ind|kans?|ky|md|mich|minn|mo|mont|neb|nev|okla|penn|tenn|va|vt|wis|wyo|inc|cos?"
    "|corp|pp?t[ye]s?|ltd|plc|bhd|assn|univ|sys|jr|sr|bros|ph\\.d|ed\\.d|blvd|rd|esq|etc|al|seq"
    "|bldg|sq|tel|est|ext|rt|ct"
)
_SENTENCE_STARTS = (
    "A|About|After|An|As|At|But|He|Her|Here|However|If|In|It|Last|Many|More|Mr\\.|Ms\\.|Now|Once|One"
    "|Other|Our|She|Since|So|Some|Such|That|The|Their|Then|There|These|They|This|We|What|When|While"
    "|Yet|You"
)
_SPELLINGS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_SPELLINGS |= {"¢": "cents", "£": "#", "€": "$", "¤": "$", "&lt;": "<", "&gt;": ">"}
_SPELLINGS |= {"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"}
_DROPPED = {*PUNCTUATIONS, '"', "&quot;", "&nbsp;", "&apos;", "---", "----", ""}
LONGEST_TOKEN = 1000  # so that output which runs on without a space takes linear time
_PLAIN_WORD = re.compile(r"\s*(?!(?i:cannot|gonna|wanna|gotta|gimme|lemme)\b)([A-Za-z]+)(?= |$)")


@cache
def _rules() -> list[re.Pattern[str]]:
    """A rule's group, if it has one, is the token. The rest counts for its length alone."""
    not_letters = "".join(c for c in map(chr, range(0x10000)) if category(c) in ("No", "Nl"))
    letter = rf"[^\W\d_{not_letters}\U00010000-\U0010ffff]"
    either = rf"[^\W_{not_letters}\U00010000-\U0010ffff]"
    marked = rf"(?:{letter}|[{_MARKS}])(?:{either}|[{_MARKS}])*"
    word = rf"{marked}(?:[.!?]{marked})*"
    apostrophe = "['\u2019]"
    clitic, negation = rf"{apostrophe}(?i:[msd]|re|ve|ll)", rf"(?i:n{apostrophe}t)"
    part = rf"(?:[dDoOlL]{apostrophe}{either})?{either}+"
    acronym = r"[A-Za-z](?:\.[A-Za-z])+"
    name = r"[A-Za-z][A-Za-z0-9_:.-]*"
    in_address = r"[^\s\"<>|()]"
    tag = rf"</?{name}(?: +{name}(?: *= *(?:\"[^\"|]*\"|'[^'|]*'))?)* */?>"  # <unk>
    patterns = [
        tag,
        r"(?i:(can)not|(gon)na|(wan)na|(got)ta|(gim)me|(lem)me)",
        r"&(?:amp|lt|gt|quot|apos|nbsp);",
        rf"({word}){clitic}",
        rf"([A-Za-z]*[A-MO-Za-mo-z]){negation}",
        word,
        rf"{apostrophe}(?i:n{apostrophe}|n(?![a-z])|em|till?|cause|[2-9]0s)|[lLdDjJ]{apostrophe}",
        rf"([yY]{apostrophe}){letter}|({apostrophe}\d\d)(?:\s|$)",
        rf"[A-HJ-XZn]{apostrophe}{letter}{{2,}}",
        rf"{letter}+[aeiouyAEIOUY]{apostrophe}[aeiouA-Z]{letter}*",  # ma'am
        rf"(?:(?:[^\s\"`'<>|.!?(){{}},-_$]+\.)+(?:com|net|org|edu)|www\.(?:[\w-]+\.)+[A-Za-z]{{2,4}})"
        rf"(?:/{in_address}+[^\s\"<>|.!?(){{}},-])?",
        rf"https?://{in_address}+[^\s\"<>|.!?(){{}},-]",
        r"[A-Za-z\d][^\s\"<>|(){}]*@(?:[^\s\"<>|(){}.]+\.)*[^\s\"<>|(){}.]+",
        rf"@[A-Za-z_][A-Za-z_\d]*|#(?:{letter}|[{_MARKS}])+",
        rf"({clitic}|{negation})(?:[^A-Za-z]|$)",
        r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}",
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        r"(?:\d{1,4}[- ])?\d{1,4}/\d{1,4}",
        r"[A-Z]*\$|[cC]\+\+|[cCfF]#",
        rf"([A-Za-z])\.\s+(?:{_SENTENCE_STARTS}|{tag})(?:\s|$)",
        rf"((?i:{_SHORT_FORMS})\.)(?:..|.?$)",
        rf"(?:(?i:{_TITLES})|{acronym}|[A-Za-z])\.",
        r"((?i:ca|figs?|prop|nos?|art|pp|op)\.)\s?\d",
        rf"((?:{word}|{part}(?:[-_]{part})*)\.)[,;:]",
        rf"{part}(?:[-_\u2010\u2011]{part})*",  # o'clock, t-shirt
        rf"[A-Za-z\d][A-Za-z\d.,]*(?:-(?:{acronym}\.|[A-Za-z\d]+))+",  # 2.5-inch
        r"[A-Za-z\d]+(?:-[A-Za-z]+){0,2}(?:/[A-Za-z\d]+(?:-[A-Za-z]+){0,2}){1,2}",  # and/or
        r"[A-Z]+(?:(?:[+&]|&amp;)[A-Z]+)+",  # AT&T
        r"([<>]?[:;=][-o*']?[()DPdpO\\{@\[\]])(?:[^A-Za-z\d]|$)|[-^x=~<>']_[-^x=~<>']",  # :-)
        r"\*+|#+|@+|_+|-+|[?!]+|<<|>>",
        r"()(?:\.{3,5}|''|``)",
        rf"[{_SYMBOLS}]",
    ]
    return list(map(re.compile, patterns))


@lru_cache(2**16)  # references and popular captions recur in every run
def tokenize(caption: str) -> str:
    text, tokens, at = " ".join(normalize("NFC", caption).splitlines()), [], 0
    while at < len(text):
        if plain := _PLAIN_WORD.match(text, at):
            tokens.append(plain[1])
            at = plain.end()
        elif text[at].isspace() or not (
            found := [*filter(None, (r.match(text, at, at + LONGEST_TOKEN) for r in _rules()))]
        ):
            at += 1
        else:
            match = max(found, key=re.Match.end)
            token = match[match.lastindex or 0]
            tokens.append(_spelled(token))
            at += len(token) or len(match[0])
    return " ".join(token.lower() for token in tokens if token not in _DROPPED)


def _spelled(token: str) -> str:
    if token[:1] in ":;=<>" and token[-1:] in "()":  # a smiley
        token = token[:-1] + _SPELLINGS.get(token[-1:], "")
    if re.fullmatch(r"(?i:\u2019(?:[msd]|re|ve|ll)|n\u2019t)", token):
        token = token.replace("\u2019", "'")
    token = token.replace("&amp;", "&").replace("\u00ad", "").replace(" ", "\u00a0")
    return _SPELLINGS.get(token, token)
