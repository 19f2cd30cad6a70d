"""The rates on one line of a log, each with its caption and its time."""

import re

from gemm_ladder.study.importing import captions
from gemm_ladder.study.importing.captions import REFERENCES, Caption, Statistic, read_caption
from gemm_ladder.study.importing.rates import WrittenRate
from gemm_ladder.study.importing.sizes import GAP, OPEN
from gemm_ladder.study.parsing import LineError, units
from gemm_ladder.study.parsing.numbers import Token

DIGITS = r"(?>\d(?:[\d.,']{0,40}\d)?(?:e[-+]?\d+)?)"
SPACED = r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)"  # 12 168.6
NUMBER = rf"(?<![\w.])(?<!\d[,'])-?(?:{SPACED}|{DIGITS}|inf|nan)"
SPREAD = rf"(?: ?\(?(?:\N{{PLUS-MINUS SIGN}}|\+/?-) ?{DIGITS}%?)?"
CLOSE = r" ?[)\]]? ?"
TIME = re.compile(
    rf"(?P<before>{NUMBER}){SPREAD}{CLOSE}(?P<unit>{units.TIME})\b(?! ?[:=])"
    rf"|time ?[_(\[](?P<key>{units.TIME})[)\]]?{OPEN}(?P<after>{NUMBER})"
)
RATE = re.compile(
    rf"(?P<before>{NUMBER}){SPREAD}{CLOSE}(?P<unit>{units.RATE})\b(?![)\]]? ?[:=]|/)"
    rf"|(?<![a-z])(?P<key>{units.RATE})[)\]]?{OPEN}(?P<after>{NUMBER}){SPREAD}"
)
SEVERAL_TIMES = re.compile(rf"(?<![\w.])(?:\d+\.\d+[ ,/]+){{1,9}}{DIGITS} ?{units.TIME}\b")
IN_ANOTHER_UNIT = re.compile(rf"(([mgt])flop[a-z/]*) ?[(=/] ?{DIGITS} ?(?!\2){units.RATE}(?:\)|$)")

# A second number that the unit may belong to as well: 8120/17650, 8000-8200, 1.5 2.5.
JOINT = r" ?(?:[-/~\N{EN DASH}]|to|(?:out )?of|vs\.?) ?"
RIVAL_BEFORE = re.compile(rf"(?<![\w.])(?:{DIGITS}(?:{JOINT}| \([a-z]+ )|\d+[.,]\d+ )$")
RIVAL_AFTER = re.compile(rf"(?:{JOINT}|,? ){DIGITS}(?= ?(?:$|[,;|/{GAP}](?!\d)|\d))")
SHARES_THE_UNIT = re.compile(rf"\b([a-z]\w*)[ :=]+({DIGITS})[,;|]? (?:vs )?([a-z]\w*)[ :=]+$")
# Only after these can digits and a space be nothing but the start of the rate.
STARTS_A_RATE = re.compile(rf"(?:^|[,;|(\[>{GAP}]|{captions.RATE_WORDS})[ :=]*$")
IS_A_YARDSTICK = re.compile(r"(?:(?:%|\bout) ?of(?: the| an?)?|\N{PLUS-MINUS SIGN}|\+/?-) ?$")
TAG = re.compile(r" ?(?:[(\[]((?:[a-z]\w* ?)++)[)\]]|([a-z][\w ]*?)(?= ?(?:[,;|)]|vs\b|$)))")
OTHER_FIGURES = re.compile(
    rf"{DIGITS} ?(?:%|x\b)(?: (?:of|vs|faster|slower)\b[a-z ]*)?|{DIGITS} ?[kmgt]i?b(?:/s)?\b"
    rf"|[a-z][\w/]* ?[:=] ?-?{DIGITS}|(?<![\w<.-]){DIGITS}(?![\w>])"
)
PUNCTUATION = re.compile(rf"[,;|:=()\[\]{GAP}]")


def read_rates(line: str, number: int) -> list[WrittenRate]:
    """`line` has lost its sizes. Peaks and spreads are passed over."""

    def token(found: re.Match[str], what: str) -> Token:
        return Token(found["before"] or found["after"], number, what, found["unit"] or found["key"])

    line = SEVERAL_TIMES.sub(GAP, IN_ANOTHER_UNIT.sub(r"\1", line))
    times, line = [token(found, "the time") for found in TIME.finditer(line)], TIME.sub(GAP, line)
    # A GFLOP is an amount of work, unless the line calls it the performance and has no other.
    matches = [found for found in RATE.finditer(line) if not token(found, "").unit.endswith("p")]
    matches = matches or (list(RATE.finditer(line)) if "perf" in line else [])
    rates: list[WrittenRate] = []
    start = 0
    for found, following in zip(matches, [*matches[1:], None], strict=False):
        before = line[start : found.start()]
        after = line[found.end() : following.start() if following else None]
        if doubt := _second_number(found, before, after):
            raise LineError(number, doubt)
        tag = TAG.match(after + (GAP if following else ""))
        start = found.end() + (tag.end() if tag else 0)
        caption = _caption(before, (tag[1] or tag[2]) if tag else "", len(matches) == 1)
        if rates and not caption.name and caption.statistic != Statistic.PLAIN:
            caption = caption._replace(name=rates[-1].caption.name)  # mine: min 1, max 2
        if caption.statistic != Statistic.NO_RATE:
            rates.append(WrittenRate(token(found, "the rate"), None, caption))
    own_times = iter(times if len(rates) == len(times) else [])
    return [rate._replace(time=next(own_times, None)) for rate in rates]


def _second_number(found: re.Match[str], before: str, after: str) -> str:
    if not (first := found["before"]):
        rival = RIVAL_AFTER.match(after)
    elif (pair := SHARES_THE_UNIT.search(before)) and any(map(REFERENCES.match, pair.groups())):
        rival = re.search(DIGITS, pair[2])
    else:  # past the unit, only a bare number could be read with it
        rival = re.match(r" \d", after) and RIVAL_AFTER.match(after)
        rival = rival or RIVAL_BEFORE.search(before)
    if rival:
        either = f"{first or found['after']} or {re.findall(DIGITS, rival[0])[0]}"
        return f"the rate may be {either}. Give each a name and a unit, as in mine: 8120.5 GFLOPS."
    if " " in (first or "") and not STARTS_A_RATE.search(before):
        return f"{first} may be one number or two. Take the space out, or put a comma after it."
    return ""


def _caption(before: str, tag: str, is_alone: bool) -> Caption:
    if IS_A_YARDSTICK.search(before):
        return Caption("", Statistic.NO_RATE)
    before = OTHER_FIGURES.sub(GAP, re.sub(r"_(?=\W*$)", " ", before))
    names = [name for part in PUNCTUATION.split(before) if (name := read_caption(part).name)]
    # `average time: 1 ms, best: 2 GFLOPS`: only the words since the last figure are the rate's.
    nearest = re.split(f"[,;|{GAP}]", before)[-1]
    remark = tag if " " not in tag or "peak" in tag else ""  # `no error` says nothing of the rate
    caption = read_caption(f"{nearest} {remark}".replace("_", " "))
    name = " ".join(names if is_alone else names[-1:]) or read_caption(tag).name
    return caption._replace(name=name)
