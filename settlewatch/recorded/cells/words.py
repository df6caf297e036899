"""The words that loggers and people use in tables, and how names are compared."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

_MISSING = (
    "nan|-nan|+nan|na|n/a|n.a.|n.a|#n/a|#na|<na>|null|none|nil|nd|n.d.|no data|nodata|missing|"
    "inf|-inf|+inf|infinity|-infinity|err|error|fail|failed|timeout|offline|invalid|overrange|"
    "overflow|#value!|#div/0!|#ref!|#num!|#name?|#null!|1.#qnan|-1.#ind|1.#inf|"
    "无|无数据|缺测|缺失|未测|离线|异常|故障|损坏|破坏|遮挡"
)
MISSING = frozenset([*_MISSING.split("|"), "", "-", "--", "---", "—", "/", "?", "*"])
_FILLER = re.compile(r"[-–—_*#?/\\. ]*")


def _any_word(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{chinese}")


# These are matched against `plain` names.
TIME = _any_word(
    "time|date|datetime|timestamp|ts|epoch|unix|unixtime|utc|datum|zeit|uhrzeit|zeitstempel|"
    "fecha|hora|heure|horodatage|tijd",
    "时间|日期|时刻|時間|日時",
)
SIDE_TIME = _any_word(
    r"start|stop|end|upload\w*|receiv\w*|creat\w*|updat\w*|insert\w*|export\w*|install\w*|"
    r"initial|baseline|previous|calibrat\w*|tmx|tmn",
    "上传|接收|入库|创建|更新|导出|安装|埋设|初始|上次",
)
LABEL = re.compile(
    r"(?:(?:series|point|sensor|gauge|gage|station|instrument|device|node|logger|channel|target|"
    r"prism|marker|plate|structure|building|site|location|field|measurement|variable|parameter|"
    r"quantity|metric|tag|serial) ?(?:id|name|no|nr|number|code)?|name|"
    r"(?:监测点|观测点|测点|测站|传感器|设备|仪器|通道|断面|点位|测项|监测项)(?:编号|名称|号|id)?|点号|点名)"
)
QUANTITY = re.compile(
    r"(?:field|variable|parameter|quantity|metric|channel|测项|监测项)(?: ?name|名称)?"
)
REMARK = _any_word(
    r"status|state|remarks?|notes?|comments?|flags?|quality|qc|operator|observer|surveyor|"
    r"weather|alarm|event|units?|result|table|description",
    "备注|状态|天气|观测者|观测人|工况|单位|说明|预警",
)
COUNTER = re.compile(r"|record|rec|rn|no|nr|index|row|id|序号|次数|期数|观测次数")
VALUE = re.compile(r"|value|values|val|reading|数值|值|测值|监测值")
TEMPERATURE = _any_word("temp|temperature|temperatur|température|temperatura|therm", "温度|气温")
SUMMARY = re.compile(
    r"(?:(?:grand |sub ?)?totals?|sum|summe|gesamt|mean|average|avg|median|min|max|minimum|"
    r"maximum|std|stdev|std dev|standard deviation|count|range)(?: values?| time)?|"
    r".{0,4}(?:合计|总计|小计|平均|均值|最大|最小|变幅|标准差).{0,4}"
)


@lru_cache(maxsize=1 << 16)
def plain(name: str) -> str:
    """A name without the differences of case, width and punctuation that people do not mean."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def usual_spellings(texts: Sequence[str], counts: Sequence[int]) -> list[str]:
    """Replace each rare spelling by the usual one of the same word.

    Spellings that are about equally common are meant to differ, as "d" and "D" may be.
    """
    texts = [unicodedata.normalize("NFC", " ".join(text.split())) for text in texts]
    totals: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        totals[text] += count
    keys = {text: unicodedata.normalize("NFKC", text).casefold().rstrip(".") for text in totals}
    usual = {keys[text]: text for text, _ in reversed(totals.most_common())}
    return [usual[keys[t]] if totals[usual[keys[t]]] >= 3 * totals[t] else t for t in texts]


def text_of(cell: object) -> str:
    """Return a frame's cell as trimmed text, be it text, bytes, a number or NaN."""
    if isinstance(cell, bytes):
        return cell.decode(errors="ignore").strip()
    return "" if cell is None or cell != cell else str(cell).strip()


def is_missing(text: str) -> bool:
    return text.lower() in MISSING or bool(_FILLER.fullmatch(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' if count != 1 else ''}"


def quoted(text: object) -> str:
    """A cell for a message: short, with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def at_rows(rows: Any) -> str:
    shown = ", ".join(str(row) for row in rows[:5])
    return f"row{'s' if len(rows) > 1 else ''} {shown}{', ...' if len(rows) > 5 else ''}"
