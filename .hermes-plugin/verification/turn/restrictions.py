"""Recognizes a user's instruction not to run things, in the most widely used languages.

A false match only withholds the plugin's own run, and the summary then says so.
"""

import re

MAX_MESSAGE_CHARACTERS = 20_000

_OBJECT = r"(?:tests?|suite|specs?|anything|commands?|code|it|them|pytest|jest|npm|make|cargo|scripts?)\b"
_PROHIBITIONS = (
    r"\b(?:do not|don['’]?t|never|no need to|must not|mustn['’]t|should not|shouldn['’]t|not to|avoid|stop"
    r"|not allowed to)(?: (?:ever|actually|bother|try to|need to|\w+ or))* (?:re-?)?(?:run|execut)\w*"
    rf"(?: [\w`'-]+){{0,3}}? `?{_OBJECT}(?! (?:again|twice))",
    r"\b(?:run|execute) (?:nothing|no (?:tests?|commands?))\b",
    r"\bno (?:test runs|running (?:tests|anything|of))",
    r"\b(?:do not|don['’]t|never) use the (?:terminal|shell)\b|\bI(?:['’]ll| will) run (?:\w+ ){1,2}myself",
    r"\b(?:no|sin) (?:ejecut|corr[ae])\w*(?: \w+){0,2} (?:pruebas?|tests?|nada|comandos?)\b",
    r"\b(?:não|sem) (?:execut|rod)\w*(?: \w+){0,2} (?:testes?|nada|comandos?)\b",
    r"\b(?:ne |n['’])(?:pas )?(?:lanc|exécut)\w* (?:rien|(?:\w+ ){0,2}(?:tests?|commandes?))\b",
    r"\bnon (?:esegui|lanci)\w*(?: \w+){0,2} (?:test|nulla|niente|comandi)\b",
    r"\bführe?n?(?: \w+){0,2} (?:nichts|keine (?:tests|befehle)|die tests nicht)\b",
    r"\b(?:nichts|keine tests|tests nicht) (?:ausführen|starten|laufen lassen)",
    r"\bне (?:запускай|запускать|выполняй|нужно запускать|надо запускать)",
    r"(?:不要|别|別|请勿|不用|禁止)再?(?:运行|執行|执行|運行|跑)",
    r"(?:実行|テスト)[はを]?(?:しないで|せず|禁止|不要)|走らせないで",
    r"(?:실행|테스트)하지 ?(?:마|말)|돌리지 ?(?:마|말)",
)
_WITHOUT_RUNNING = rf"\bwithout (?:running|executing)(?: \w+){{0,2}} {_OBJECT}"
_NEGATION = r"\b(?:not|never|don['’]?t)\b"
_CONDITION = r"\b(?:why|if|when|you (?:often|always|never))\b"


def forbids_running(message: str) -> bool:
    """Return whether the user's `message` says not to run tests or commands."""
    half = MAX_MESSAGE_CHARACTERS // 2
    text = message if len(message) <= MAX_MESSAGE_CHARACTERS else f"{message[:half]}\n{message[-half:]}"
    for match in re.finditer("|".join([*_PROHIBITIONS, _WITHOUT_RUNNING]), text, re.IGNORECASE):
        clause = re.split(r"[.!?;,\n]", text[max(match.start() - 200, 0) : match.start()])[-1]
        # "Never finish without running the tests" demands a run.
        reversal = _NEGATION if match[0].lower().startswith("without") else _CONDITION
        if not re.search(reversal, clause, re.IGNORECASE):
            return True
    return False
