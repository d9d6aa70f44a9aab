"""Whether a chat's question asks for a description of the whole photo.

A request that is missed only leaves a caption unjudged, while a question that is taken for one
may cost a true answer. So whatever is not recognised counts as a question.
"""

import re
from functools import lru_cache

_PHOTO = "image|picture|photo|photograph|scene|drawing|snapshot|illustration|painting|screenshot"
_PHOTO += "|x ray|xray|cxr|radiograph|scan|mri|ultrasound|micrograph|chart|diagram"
_DESCRIBE = "describe|description|descriptive|caption|summary|summari[sz]e|report|findings"
# A request has one of these, and otherwise only _PLAIN words, none of which picks out a part.
_CUE = re.compile(
    rf"\b(?:{_DESCRIBE}|what (?:\w+ )?you (?:can )?see|shown?|shows"
    r"|depict|depicts|depicted|drawn|pictured|happening|going on"
    rf"|(?:explain|explanation|interpretation|account|analy[sz]e|elaborate|about) .*(?:{_PHOTO})"
    r"|key elements"
    rf"|what(?: is| s) (?:this|it|in (?:the|this) (?:{_PHOTO})))\b"
)
_PLAIN = re.compile(
    rf"{_PHOTO}|{_DESCRIBE}|a|about|above|account|accurate|accurately|all|an|analy[sz]e|and|are|as"
    r"|attached|be|below|brief|briefly|but|can|clear|clearly|compact|complete|comprehensive|concise"
    r"|concisely|contents?|could|create|depict|depicted|depicts|detail|detailed|details|do|does"
    r"|drawn|elaborate|elements|english|everything|explain|explanation|factual|features|few"
    r"|following|for|full|generate|give|given|going|great|happening|here|i|in|informative"
    r"|interpretation|is|it|its|just|key|language|length|line|long|main|make|manner|me|more|much"
    r"|natural|now|of|offer|on|one|only|paragraph|pictured|please|possible|present|presented"
    r"|produce|provide|provided|relay|render|s|say|see|sentences?|share|short|shortly|show|shown"
    r"|shows|simple|single|subsequent|succinct|tell|terse|that|the|think|this|thorough"
    r"|thoroughly|three|to|two|use|using|very|visible|visual|what|with|words|would|write|you|your"
    r"|x|ray|chest|ct|radiology|radiological|medical|clinical|diagnostic|section|impression|draft"
    r"|based|from|compose|prepare"
)
_NO_PREPOSITION = r"(?!(?:in|of|on|at|from|inside|within|behind|near|s)\b)"
# Such as "Describe this chest X-ray." and "Write a caption for the satellite image in French."
_OF_THE_WHOLE = re.compile(
    r"\b(?:describe|caption|(?:description|caption|summary|report|findings) (?:of|for)|title for) "
    rf"(?:this(?: {_NO_PREPOSITION}\w+){{1,3}}$"
    rf"|(?:this|the) (?:{_NO_PREPOSITION}\w+ ){{0,3}}(?:{_PHOTO})\b(?! s\b))"
)
_NARROWED = re.compile(
    r"\b(?:yes|no|true|false|correct|whether|which|why|how many|options?|choose|rate|score|json"
    r"|region|box|coordinates?|left|right|top|bottom|part|count|translate|ocr|word)\b"
    r"|^(?:is|does|do|are|did) |\b\d+ \d+\b"
)
_IN_OTHER_LANGUAGES = re.compile(
    r"(?:beschreib|d[ée]cri[srv]|describ[ae]|descri[vb]|descrev|beschrijf|опиши)\w* "
    r"(?:(?!the |this )\w+ ){1,2}"
    r"(?:bild|foto|photo|imagen?|imagem|immagine|afbeelding|изображение|фото|картинку)"
    r"(?: \w+){0,3}"
    r"|\w{0,6}描述\w{0,5}(?:图片|图像|照片|圖片|图)(?:的?内容)?"
    r"|この(?:画像|写真)(?:を|について)\w{0,4}説明\w*"
)


@lru_cache(1024)
def asks_for_a_description(question: str) -> bool:
    words = re.findall(r"[^\W_]+", question.casefold().replace("alt text", "caption"))
    text = " ".join(words)
    if _NARROWED.search(text):
        return False
    is_plain = all(word.isdecimal() or _PLAIN.fullmatch(word) for word in words)
    return bool(
        (is_plain and _CUE.search(text))
        or _OF_THE_WHOLE.search(text)
        or _IN_OTHER_LANGUAGES.fullmatch(text)
    )
